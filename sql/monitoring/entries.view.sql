CREATE VIEW outbox.entries AS
SELECT m.id, m.message_id, d.name AS destination, m.topic, m.key, m.type, m.sequence_no, m.headers,
       CASE WHEN m.content_type IS NULL THEN convert_from(m.body, 'UTF8')::jsonb END AS payload,
       CASE WHEN m.content_type IS NOT NULL THEN m.body END AS payload_bytes,
       m.idempotency_key,
       known.status,
       coalesce(s.attempts, (known.status = 'done')::int) AS attempts,
       m.created_at,
       CASE WHEN known.status = 'open' THEN coalesce(s.next_attempt_at, m.not_before,
                                                     m.created_at) END AS next_attempt_at,
       l.worker AS leased_by,
       l.expires_at AS leased_until,
       CASE WHEN known.status = 'done' THEN r.settled_at END AS done_at,
       s.blocked_at, s.blocked_cause, s.last_failure,
       CASE WHEN known.status = 'discarded' THEN r.settled_at END AS discarded_at,
       m.not_before,
       coalesce(m.content_type, CASE
                WHEN m.body IS NOT NULL THEN 'application/json' END) AS content_type,
       octet_length(m.body) AS payload_size,
       m.erased,
       (SELECT original_id FROM outbox._copy WHERE id = m.id
        ORDER BY id DESC, original_id DESC LIMIT 1) AS copy_of,
       (SELECT cause FROM outbox._copy WHERE id = m.id LIMIT 1) AS copied_by,
       known.status || '.' || (SELECT count(*) FROM outbox._audit WHERE entry_id = m.id)
           AS revision,
       coalesce((SELECT position FROM outbox._moved WHERE id = m.id), m.id) AS position,
       m.expires_at
FROM outbox._message m
-- The planner may apply a caller's condition to any of these tables before the join, and an error
-- in that condition could print a hidden value. So the hidden destinations are filtered out of each
-- table separately.
JOIN outbox._settings d ON d.id = m.destination_id
    AND (SELECT outbox._hidden_destinations(current_user, '{entries}'))[d.id] IS NOT TRUE
LEFT JOIN outbox._state s ON s.id = m.id
    AND (SELECT outbox._hidden_destinations(current_user, '{entries}'))[s.destination_id]
        IS NOT TRUE
LEFT JOIN outbox._receipt r ON r.bucket = m.id >> 6 AND (r.mask >> (m.id & 63)::int) & 1 = 1
LEFT JOIN (
    SELECT DISTINCT ON (id) id, worker, expires_at FROM outbox._leased
    WHERE (SELECT outbox._hidden_destinations(current_user, '{entries}'))[destination_id]
          IS NOT TRUE
) l ON l.id = m.id
CROSS JOIN LATERAL (SELECT coalesce(s.status, CASE
    WHEN r.mask IS NULL THEN 'open' ELSE 'done' END) AS status) known
WHERE (SELECT outbox._hidden_destinations(current_user, '{entries}'))[m.destination_id] IS NOT TRUE
  -- Always true. It lets the planner answer "key = ..." from the partial indexes for short and long
  -- keys.
  AND (m.long_key OR NOT m.long_key);
COMMENT ON VIEW outbox.entries IS 'Every entry. Quick by id, message_id, key and idempotency_key.';

CREATE VIEW outbox.pending AS
SELECT * FROM outbox.entries
WHERE status = 'open' AND id >= (
    -- A moved entry's id is below its position, so one below "lowest" can be open too. It is found
    -- among the moved entries before that point, or among those after it, whichever side is
    -- shorter. "+ 0" keeps the planner from using the other side's index.
    SELECT least(lowest, CASE
        WHEN lowest - (SELECT min(id) FROM outbox._moved)
             < (SELECT max(position) FROM outbox._moved) - lowest
        THEN (SELECT min(id) FROM outbox._moved WHERE id < lowest AND position + 0 >= lowest)
        ELSE (SELECT min(id + 0) FROM outbox._moved WHERE position >= lowest) END)
    FROM least((SELECT min((SELECT min(id) FROM outbox._ready WHERE destination_id = d.id))
                FROM outbox._settings d),
               (SELECT min(id) FROM outbox._lease, unnest(ids) AS id),
               (SELECT min(first_id) FROM outbox._parked)) AS lowest)
  -- Always true. With only a lower bound of unknown value, the planner would expect a third of all
  -- entries to match. With both bounds it expects few.
  AND id <= (SELECT max(id) FROM outbox._message);
COMMENT ON VIEW outbox.pending IS
    'The open entries. It skips what is older than every waiting entry.';
