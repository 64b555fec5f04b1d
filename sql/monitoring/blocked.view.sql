-- A blocked entry's twin is the newest open or done entry with the same destination and idempotency
-- key. See enqueue/deduplication.sql.
CREATE VIEW outbox.blocked AS
SELECT e.id, e.message_id, e.destination, e.topic, e.key, e.type, e.sequence_no, e.headers,
       e.idempotency_key,
       e.status, e.attempts, e.created_at, e.next_attempt_at, e.leased_by, e.leased_until,
       e.done_at,
       e.blocked_at, e.blocked_cause, e.last_failure,
       e.discarded_at, e.not_before, e.content_type, e.payload_size, e.erased,
       twin.id AS twin_id,
       twin.status AS twin_status,
       e.idempotency_key IS NOT NULL
         AND extract(epoch FROM clock_timestamp() - e.created_at) > extract(epoch FROM d.retention)
         AS twin_may_be_gone,
       CASE WHEN s.holds THEN (
           SELECT count(*) FROM outbox.entries behind
           WHERE behind.key = e.key AND behind.destination = e.destination
             AND behind.status = 'open' AND behind.not_before IS NULL
             AND behind.position > e.position
       ) ELSE 0 END AS waiting_behind,
       e.copy_of, e.copied_by
FROM outbox._state s
JOIN outbox._settings d ON d.id = s.destination_id
JOIN outbox.entries e ON e.id = s.id
LEFT JOIN LATERAL (
    -- OFFSET 0 makes the planner search by idempotency key, instead of scanning ids backwards.
    SELECT id, status FROM (
        SELECT id, status FROM outbox.entries other
        WHERE other.idempotency_key = e.idempotency_key
          AND other.destination = e.destination OFFSET 0
    ) other
    WHERE status IN ('open', 'done') ORDER BY id DESC LIMIT 1
) twin ON true
WHERE s.status = 'blocked';
COMMENT ON VIEW outbox.blocked IS
    'The entries that wait for an operator, with their twins and what waits behind them.';
