# Example Prometheus rules. They assume that the scrape job is named "spillway".
groups:
  - name: spillway
    rules:
      - alert: SpillwayDown
        expr: up{job="spillway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "spillwayd does not answer. Jobs in Slurm go on, but none is admitted or billed."
      - alert: SpillwayUnhealthy
        expr: spillway_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Run 'spillway site status' to see the problem."
      - alert: SpillwayReportsStuck
        expr: min_over_time(spillway_reports_unsent[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Usage is not reaching the ledger, so it is not being paid."
      - alert: SpillwayIntruder
        expr: increase(spillway_events_total{event="intruded"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A tenant submitted to Slurm past the market. See 'spillway site audit'."
      - alert: SpillwayJobsLost
        expr: increase(spillway_jobs_ended_total{state="lost"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A job ended with no known result. Check the nodes and slurmctld."
      - alert: SpillwayPoolLow
        expr: spillway_pool_leases > 0.9 * spillway_pool_users and spillway_pool_users > 0
        labels: {severity: info}
        annotations:
          summary: "Add users to [pool] before new tenants are refused."
      - alert: SpillwayLeftDraining
        expr: spillway_admitting == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The site has admitted no job for an hour. 'spillway site resume' ends a drain."
