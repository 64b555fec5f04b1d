CREATE VIEW outbox.destinations AS
SELECT name AS destination, retry_delay, retry_delay_max, block_after_attempts, wait_at_most,
       on_blocked, lease,
       retention, dedup_window, max_payload_bytes, paused, ttl, is_endpoint
FROM outbox._settings
WHERE NOT dropped
  AND (SELECT outbox._hidden_destinations(current_user, '{destinations}'))[id] IS NOT TRUE;
COMMENT ON VIEW outbox.destinations IS 'Each destination with its settings.';
