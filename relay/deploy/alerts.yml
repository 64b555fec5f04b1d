groups:
  - name: outbox
    rules:
      # What a customer's endpoint refuses is that customer's matter.
      - alert: OutboxEntriesBlocked
        expr: max by (job, database, destination) (outbox_blocked{destination!="(endpoints)"}) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} entries for {{ $labels.destination }} wait for an operator. Run: outbox-relay blocked"

      - alert: OutboxFallingBehind
        expr: max by (job, database, destination) (outbox_oldest_pending_age_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An entry for {{ $labels.destination }} is over five minutes late. Run: outbox-relay doctor"

      - alert: OutboxDestinationDown
        expr: >
          max by (job, database, destination) (outbox_outage) == 1
          and time() - max by (job, database, destination) (outbox_last_success_timestamp_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No relay reaches {{ $labels.destination }}. Its entries wait at no cost."

      - alert: OutboxDatabaseDown
        expr: max by (job, database) (outbox_database_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No relay reaches the database.

      - alert: OutboxBacklogUnknown
        expr: max by (job, database) (outbox_database_up) == 1 unless max by (job, database) (outbox_blocked)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No relay can count the backlog, so blocked entries go unnoticed. The relay's log says why.

      - alert: OutboxNoRelay
        expr: absent(outbox_database_up)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No relay is being scraped.

      - alert: OutboxHousekeepingStopped
        expr: time() - max by (job, database) (outbox_housekeeping_last_success_timestamp_seconds) > 3600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Retention has not run for an hour, so the tables are growing.

      - alert: OutboxReloadFailed
        expr: outbox_config_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A relay has refused its changed settings, and would not start with them. Its log says why.
