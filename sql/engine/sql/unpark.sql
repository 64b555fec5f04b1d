-- Takes entries out of their lanes, and returns those that were there. It locks every lane named.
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
