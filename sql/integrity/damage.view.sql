CREATE VIEW outbox._misplaced AS
WITH settled AS (SELECT bucket, bit_or(mask) AS mask FROM outbox._receipt GROUP BY bucket),
waiting AS (
    SELECT m.id FROM outbox._message m
    LEFT JOIN outbox._state s ON s.id = m.id
    LEFT JOIN settled r ON r.bucket = m.id >> 6
    WHERE coalesce(s.status = 'open' OR s.holds, (r.mask >> (m.id & 63)::int) & 1 = 0, true)),
queued AS (SELECT id, count(*) AS places FROM outbox._queue GROUP BY id)
SELECT id,
       CASE WHEN queued.id IS NULL THEN 'entries not queued'
            WHEN EXISTS (SELECT FROM outbox._message m WHERE m.id = queued.id)
            THEN 'entries queued again'
            ELSE 'entries lost' END AS problem
FROM waiting FULL JOIN queued USING (id)
WHERE waiting.id IS NULL OR queued.places IS DISTINCT FROM 1
UNION
SELECT id, 'entries lost' FROM outbox._state s
WHERE status IN ('open', 'blocked')
  AND NOT EXISTS (SELECT FROM outbox._message m WHERE m.id = s.id);
COMMENT ON VIEW outbox._misplaced IS
    'Private. Entries that should wait in the queue exactly once and do not, or the reverse.';

CREATE VIEW outbox._broken_lanes AS
SELECT destination_id, lane
FROM outbox._lane l
FULL JOIN (SELECT destination_id, lane, min(first_id) AS first_id
           FROM outbox._parked GROUP BY 1, 2) p
    USING (destination_id, lane)
WHERE l.first_id IS DISTINCT FROM p.first_id
   OR (l.due_at IS NULL) <> EXISTS (
       SELECT FROM outbox._state
       WHERE id = coalesce((SELECT id FROM outbox._moved WHERE position = l.first_id), l.first_id)
         AND holds);
COMMENT ON VIEW outbox._broken_lanes IS 'Private. Lanes whose row does not match their entries.';

CREATE VIEW outbox._stale_keys AS
SELECT entry_id FROM outbox._held_key
WHERE free_at IS NULL AND entry_id NOT IN (SELECT entry_id FROM outbox._key_release)
  AND NOT EXISTS (SELECT FROM outbox._queue WHERE id = entry_id)
  AND NOT EXISTS (SELECT FROM outbox.entries WHERE id = entry_id AND status = 'open' OFFSET 0);
COMMENT ON VIEW outbox._stale_keys IS
    'Private. Entries that are not open, and would yet hold their idempotency key for ever.';

CREATE VIEW outbox._unknown_destinations AS
SELECT destination_id AS id FROM outbox._queue
UNION SELECT destination_id FROM outbox._state WHERE status = 'blocked'
EXCEPT SELECT id FROM outbox._settings;
COMMENT ON VIEW outbox._unknown_destinations IS
    'Private. Destinations that have entries and no row.';
