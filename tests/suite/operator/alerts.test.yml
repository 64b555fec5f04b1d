rule_files: [../../../relay/deploy/alerts.yml]
tests:
  - name: a healthy relay raises nothing
    interval: 1m
    input_series:
      - { series: 'outbox_blocked{job="j",destination="d"}', values: '0x20' }
      - { series: 'outbox_blocked{job="j",destination="(endpoints)"}', values: '7x20' }
      - { series: 'outbox_oldest_pending_age_seconds{job="j",destination="d"}', values: '5x20' }
      - { series: 'outbox_outage{job="j",destination="d",instance="a"}', values: '0x20' }
      - { series: 'outbox_outage{job="j",destination="d",instance="b"}', values: '1x20' }
      - { series: 'outbox_last_success_timestamp_seconds{job="j",destination="d",instance="a"}', values: '0+60x20' }
      - { series: 'outbox_database_up{job="j"}', values: '1x20' }
      - { series: 'outbox_housekeeping_last_success_timestamp_seconds{job="j"}', values: '0+60x20' }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 20m, exp_samples: [] }

  - name: one blocked entry fires at once, and once for all relays
    interval: 1m
    input_series:
      - { series: 'outbox_blocked{job="j",destination="d",instance="a"}', values: '0 1' }
      - { series: 'outbox_blocked{job="j",destination="d",instance="b"}', values: '0 1' }
    alert_rule_test:
      - alertname: OutboxEntriesBlocked
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: j, destination: d }
            exp_annotations: { summary: "1 entries for d wait for an operator. Run: outbox-relay blocked" }

  - name: lasting trouble fires the others
    interval: 1m
    input_series:
      - { series: 'outbox_oldest_pending_age_seconds{job="j",destination="d"}', values: '0+60x80' }
      - { series: 'outbox_outage{job="j",destination="d"}', values: '1x80' }
      - { series: 'outbox_last_success_timestamp_seconds{job="j",destination="d"}', values: '0x80' }
      - { series: 'outbox_database_up{job="j"}', values: '0x80' }
      - { series: 'outbox_database_up{job="uncounted"}', values: '1x80' }
      - { series: 'outbox_housekeeping_last_success_timestamp_seconds{job="j"}', values: '0x80' }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - { labels: '{alertname="OutboxFallingBehind"}', value: 1 }
          - { labels: '{alertname="OutboxDestinationDown"}', value: 1 }
          - { labels: '{alertname="OutboxDatabaseDown"}', value: 1 }
          - { labels: '{alertname="OutboxBacklogUnknown"}', value: 1 }
          - { labels: '{alertname="OutboxHousekeepingStopped"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 100m
        exp_samples: [{ labels: '{alertname="OutboxNoRelay"}', value: 1 }]

  - name: a refused reload fires until the file is mended
    interval: 1m
    input_series:
      - { series: 'outbox_config_last_reload_successful{job="j"}', values: '1 0x10 1x5' }
    promql_expr_test:
      - expr: count(ALERTS{alertname="OutboxReloadFailed", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ labels: '{}', value: 1 }]
      - { expr: 'ALERTS{alertname="OutboxReloadFailed"}', eval_time: 15m, exp_samples: [] }
