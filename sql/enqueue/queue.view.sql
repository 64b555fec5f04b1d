CREATE VIEW outbox._queue AS
SELECT id, lane, destination_id FROM outbox._ready
UNION ALL
SELECT id, lane, destination_id FROM outbox._lease, unnest(ids, lanes) AS entry (id, lane)
UNION ALL
SELECT id, lane, destination_id FROM outbox._parked, unnest(ids) AS id;
COMMENT ON VIEW outbox._queue IS
    'Private. Each entry that is open or holds its key, wherever it waits. None should stand '
    'twice.';
