CREATE VIEW outbox._holders AS
WITH holder AS (
    SELECT array_agg(id) AS ids, array_agg(lane) AS lanes FROM outbox._state
    WHERE status = 'blocked' AND holds
), queued AS (
    SELECT *, (id IN (SELECT unnest(ids) FROM holder)) IS TRUE AS holds FROM outbox._queue
    WHERE (lane IN (SELECT unnest(lanes) FROM holder)) IS TRUE
), counted AS (
    SELECT id, destination_id, lane, holds,
           count(*) FILTER (WHERE NOT holds) OVER from_the_end AS behind
    FROM queued
    WINDOW from_the_end AS (PARTITION BY destination_id, lane ORDER BY position DESC))
SELECT id, destination_id, lane, behind FROM counted WHERE holds;
COMMENT ON VIEW outbox._holders IS
    'Private. The blocked entries that hold their keys, and how many open entries wait behind each.';

-- Counting separately for each blocked entry would read a key's queue once for each of its blocked
-- entries. So one pass over the queue counts for all of them. A query runs it at most once, and
-- only if it needs a count. For a single entry there is the function outbox.waiting_behind.
CREATE VIEW outbox._waiting_behind AS
SELECT jsonb_object_agg(id, behind) AS counts FROM outbox._holders;
COMMENT ON VIEW outbox._waiting_behind IS
    'Private. How many open entries wait behind each blocked entry that holds its key, by its id.';

-- A blocked entry's twin is the newest open or done entry with the same destination and idempotency
-- key. See enqueue/deduplication.sql.
--
-- The view outbox.blocked looks for it among the entries that have the idempotency key. If thousands
-- of blocked entries share the key, each would read them all. So for a key that many entries have,
-- it uses this view instead, which a query runs at most once.
CREATE VIEW outbox._twins AS
SELECT jsonb_object_agg(destination_id || ' ' || idempotency_key, id) AS ids
FROM (SELECT DISTINCT m.destination_id, m.idempotency_key
      FROM outbox._state s,
           LATERAL (SELECT * FROM outbox._message WHERE id = s.id OFFSET 0) m
      WHERE s.status = 'blocked' AND m.idempotency_key IS NOT NULL) blocked,
LATERAL (SELECT max(id) AS id FROM (
    SELECT id FROM outbox._message other
    WHERE (other.destination_id, other.idempotency_key)
          = (blocked.destination_id, blocked.idempotency_key) AND (long_key OR NOT long_key)
      AND NOT EXISTS (SELECT FROM outbox._state
                      WHERE id = other.id AND status IN ('blocked', 'discarded') OFFSET 0)
    OFFSET 0) other) twin;
COMMENT ON VIEW outbox._twins IS
    'Private. The id of the twin, by destination and idempotency key of each blocked entry.';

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
       CASE WHEN s.holds THEN coalesce(((TABLE outbox._waiting_behind) -> s.id::text)::bigint, 0)
            ELSE 0 END AS waiting_behind,
       e.copy_of, e.copied_by
FROM outbox._state s
JOIN outbox._settings d ON d.id = s.destination_id
JOIN outbox.entries e ON e.id = s.id
LEFT JOIN LATERAL (
    SELECT id, status FROM outbox.entries WHERE id = (
        SELECT CASE WHEN count(*) < 20
                    THEN max(id) FILTER (WHERE destination = e.destination
                                           AND status IN ('open', 'done'))
                    ELSE ((TABLE outbox._twins) ->> (d.id || ' ' || e.idempotency_key))::bigint END
        FROM (SELECT id, destination, status FROM outbox.entries
              WHERE idempotency_key = e.idempotency_key LIMIT 20) other)
    LIMIT 1
) twin ON true
WHERE s.status = 'blocked';
COMMENT ON VIEW outbox.blocked IS
    'The entries that wait for an operator, with their twins and what waits behind them.';
