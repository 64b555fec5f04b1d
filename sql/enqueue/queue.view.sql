CREATE VIEW outbox._queue AS
SELECT coalesce((SELECT id FROM outbox._moved WHERE position = waiting.position), position) AS id,
       lane, destination_id
FROM (SELECT id AS position, lane, destination_id FROM outbox._ready
      UNION ALL
      SELECT unnest(ids), lane, destination_id FROM outbox._parked) waiting
UNION ALL
SELECT id, lane, destination_id FROM outbox._lease, unnest(ids, lanes) AS entry (id, lane);
COMMENT ON VIEW outbox._queue IS
    'Private. Each entry that is open or holds its key, wherever it waits. None should stand '
    'twice.';
