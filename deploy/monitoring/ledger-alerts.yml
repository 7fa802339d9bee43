# Example Prometheus rules. They assume that the scrape job is named "spillway-ledger".
groups:
  - name: spillway-ledger
    rules:
      - alert: SpillwayMarketDown
        expr: absent(spillway_ledger_serving == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No ledger is serving. Running jobs go on, but none is posted or paid. Its log says why."
      - alert: SpillwayLedgerDown
        expr: up{job="spillway-ledger"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A ledger does not answer, so it could not take over."
      - alert: SpillwayLedgerFlapping
        expr: sum(increase(spillway_ledger_takeovers_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "The ledgers keep losing their place. Check the database and the network to it."
      - alert: SpillwayLedgerFailing
        expr: sum(rate(spillway_ledger_calls_total{status=~"5.."}[5m]) and on (instance) spillway_ledger_serving == 1) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The serving ledger fails calls. Its log has the cause."
      - alert: SpillwayLedgerSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(spillway_ledger_call_seconds_bucket[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One call in a hundred takes over half a second."
      - alert: SpillwayLedgerDiskLow
        expr: spillway_ledger_disk_free_bytes < 1e9 + spillway_ledger_database_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk has no room for the copy that an upgrade or a restore makes."
      - alert: SpillwaySitesOffline
        expr: spillway_ledger_sites_online < max_over_time(spillway_ledger_sites_online[1d])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A site has stopped calling or working. See 'spillway ledger parties'."
      - alert: SpillwayUnpaidUsage
        expr: delta(spillway_ledger_unpaid[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A site has signed usage that no escrow covered. See 'spillway ledger balances'."
      - alert: SpillwayReportsSetAside
        expr: spillway_ledger_reports_set_aside > 0
        labels: {severity: info}
        annotations:
          summary: "A site is newer than the ledger. See 'spillway ledger set-aside'."
