# For `promtool test rules`: each rule stays quiet in good times, and fires on its trouble.
rule_files: [../deploy/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - input_series:
      - {series: 'up{job="spillway"}', values: 1x60 0x60}
      - {series: spillway_healthy, values: 1x60 0x60}
      - {series: spillway_admitting, values: 1x20 0x40 0x60}
      - {series: spillway_reports_unsent, values: 0x55 3x65}
      - {series: 'spillway_events_total{event="intruded"}', values: 0x60 1+1x60}
      - {series: 'spillway_jobs_ended_total{state="lost"}', values: 0x60 1+1x60}
      - {series: spillway_pool_users, values: 10x121}
      - {series: spillway_pool_leases, values: 9x60 10x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 60m, exp_samples: []}
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 95m
        exp_samples: [{labels: "{}", value: 7}]
