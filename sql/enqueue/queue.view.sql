CREATE VIEW outbox._leased AS
SELECT id, lane, destination_id, lease_id, worker, expires_at
FROM outbox._lease, unnest(ids, lanes) AS entry (id, lane)
-- The array makes the planner hash the ids, however many there are.
WHERE id NOT IN (SELECT unnest(ARRAY(SELECT id FROM outbox._intent WHERE lease_id IS NOT NULL)));
COMMENT ON VIEW outbox._leased IS 'Private. The entries of each lease, but for the withdrawn ones.';

CREATE VIEW outbox._queue AS
SELECT id, lane, destination_id, position
FROM (SELECT *, coalesce((SELECT id FROM outbox._moved WHERE position = listed.position), position)
                    AS id
      FROM (SELECT id AS position, lane, destination_id FROM outbox._ready
            UNION ALL
            SELECT unnest(ids), lane, destination_id FROM outbox._parked) listed) waiting
WHERE id NOT IN (SELECT unnest(ARRAY(SELECT id FROM outbox._intent WHERE action = 'unpark')))
UNION ALL
SELECT id, lane, destination_id, coalesce((SELECT position FROM outbox._moved WHERE id = l.id), id)
FROM outbox._leased l;
COMMENT ON VIEW outbox._queue IS
    'Private. Each entry that is open or holds its key, wherever it waits. None should stand '
    'twice.';
