-- Takes entries out of every place in the queue, however often they stand there. It also builds
-- their lanes anew, and those that are broken.
CREATE FUNCTION outbox._clear_from_queue(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    part record;
    parked record;
BEGIN
    DELETE FROM outbox._ready WHERE id IN (SELECT unnest(entry_ids));
    UPDATE outbox._lease SET (ids, lanes) = (
        SELECT coalesce(array_agg(id ORDER BY id), '{}'),
               coalesce(array_agg(lane ORDER BY id), '{}')
        FROM unnest(ids, lanes) AS entry (id, lane) WHERE id NOT IN (SELECT unnest(entry_ids)))
    WHERE ids && entry_ids;
    DELETE FROM outbox._lease WHERE ids = '{}';

    FOR part IN
        SELECT destination_id, array_agg(lane) AS lanes
        FROM (SELECT destination_id, lane FROM outbox._queue WHERE id IN (SELECT unnest(entry_ids))
              UNION TABLE outbox._broken_lanes) affected
        GROUP BY 1 ORDER BY 1
    LOOP
        PERFORM outbox._lock_lanes(part.destination_id, part.lanes);
        DELETE FROM outbox._lane
        WHERE destination_id = part.destination_id AND lane = ANY (part.lanes);
        WITH chunk AS (
            DELETE FROM outbox._parked
            WHERE destination_id = part.destination_id AND lane = ANY (part.lanes) RETURNING ids)
        SELECT array_agg(id) AS ids INTO parked
        FROM chunk, unnest(chunk.ids) AS id WHERE id NOT IN (SELECT unnest(entry_ids));
        PERFORM outbox._requeue(parked.ids);
    END LOOP;
END $$;
