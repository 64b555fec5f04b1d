-- Parks entries in their lanes; "lanes" and "ids" are parallel arrays. Write the entries' _state
-- rows first, because a lane's due time is taken from the _state of its first entry.
CREATE FUNCTION outbox._park(destination_id int, lanes bigint[], ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    -- As many ids as fit in a row that is not TOASTed.
    chunk_size CONSTANT int := 200;
BEGIN
    PERFORM outbox._set_heads(destination_id, array_agg(lane), array_agg(id), only_if_older => true)
    FROM (SELECT lane, min(id) AS id FROM unnest(lanes, ids) AS entry (lane, id) GROUP BY 1) head;
    INSERT INTO outbox._parked (lane, first_id, destination_id, ids)
    SELECT lane, min(id), destination_id, array_agg(id ORDER BY id)
    FROM (SELECT lane, id, row_number() OVER (PARTITION BY lane ORDER BY id) - 1 AS place
          FROM unnest(lanes, ids) AS entry (lane, id)) entry
    GROUP BY lane, place / chunk_size;
END $$;

-- Removes parked entries from their lanes, and returns the ids that were found there. It locks
-- every lane in "lanes", even a lane from which it removes nothing.
CREATE FUNCTION outbox._unpark(destination_id int, lanes bigint[], ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    removed bigint[];
    heads record;
BEGIN
    PERFORM outbox._lock_lane_rows(destination_id, lanes);
    removed := outbox._remove_from_chunks(destination_id, lanes, ids);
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
