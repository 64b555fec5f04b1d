-- The engine's part of _park. "lanes" and "positions" are parallel arrays.
CREATE FUNCTION outbox._add_to_lanes(destination_id int, lanes bigint[], positions bigint[])
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    -- As many positions as fit in a row that is not TOASTed.
    chunk_size CONSTANT int := 200;
BEGIN
    PERFORM outbox._set_heads(destination_id, array_agg(lane), array_agg(position),
                              only_if_older => true)
    FROM (SELECT lane, min(position) AS position
          FROM unnest(lanes, positions) AS entry (lane, position) GROUP BY 1) head;
    INSERT INTO outbox._parked (lane, first_id, destination_id, ids)
    SELECT lane, min(position), destination_id, array_agg(position ORDER BY position)
    FROM (SELECT *, row_number() OVER (PARTITION BY lane ORDER BY position) - 1 AS place
          FROM unnest(lanes, positions) AS entry (lane, position)) entry
    GROUP BY lane, place / chunk_size;
END $$;

-- The engine's part of _unpark. Returns the positions that were found in the lanes.
CREATE FUNCTION outbox._remove_from_lanes(destination_id int, lanes bigint[], positions bigint[])
RETURNS bigint[] LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    removed bigint[];
    heads record;
BEGIN
    PERFORM outbox._lock_lane_rows(destination_id, lanes);
    removed := outbox._remove_from_chunks(destination_id, lanes, positions);
    SELECT array_agg(l.lane) AS lanes, array_agg((
               SELECT min(p.first_id) FROM outbox._parked p
               WHERE (p.destination_id, p.lane) = (destination_id, l.lane)
                 AND p.first_id >= l.first_id)) AS first_ids
    INTO heads
    FROM outbox._lane_rows(destination_id, lanes) l
    WHERE (l.first_id IN (SELECT unnest(removed))) IS TRUE;
    IF heads.lanes IS NOT NULL THEN
        PERFORM outbox._set_heads(destination_id, heads.lanes, heads.first_ids,
                                  only_if_older => false);
    END IF;
    RETURN removed;
END $$;

-- Locks lanes without waiting, and returns the lanes that another transaction has locked.
CREATE FUNCTION outbox._try_lock_lanes(destination_id int, lanes bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    locked bigint[];
    busy bigint[];
BEGIN
    -- Lock the table here, outside the short lock_timeout of _try_lock_missing_lanes. Otherwise a
    -- lock on the whole table would be mistaken for busy lanes.
    LOCK outbox._lane IN ROW EXCLUSIVE MODE;
    locked := ARRAY(SELECT l.lane FROM unnest(lanes) AS wanted (lane), LATERAL (
        SELECT l.lane FROM outbox._lane l
        WHERE (l.destination_id, l.lane) = (destination_id, wanted.lane)
        FOR NO KEY UPDATE SKIP LOCKED) l);
    lanes := ARRAY(SELECT unnest(lanes) EXCEPT SELECT unnest(locked));
    busy := ARRAY(SELECT lane FROM outbox._lane_rows(destination_id, lanes));
    RETURN busy || outbox._try_lock_missing_lanes(
        destination_id, ARRAY(SELECT unnest(lanes) EXCEPT SELECT unnest(busy)));
END $$;
