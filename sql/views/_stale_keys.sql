CREATE VIEW outbox._stale_keys AS
SELECT entry_id FROM outbox._held_key
WHERE free_at IS NULL
  AND NOT EXISTS (SELECT FROM outbox._queue WHERE id = entry_id)
  AND NOT EXISTS (SELECT FROM outbox.entries WHERE id = entry_id AND status = 'open' OFFSET 0);
COMMENT ON VIEW outbox._stale_keys IS
    'Private. Entries that are not open, and would yet hold their idempotency key for ever.';
