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
