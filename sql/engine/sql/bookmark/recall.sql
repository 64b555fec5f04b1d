-- Strikes off the noted transactions that a snapshot sees ended, and returns their lowest floor.
CREATE FUNCTION outbox._recall(INOUT notes outbox._notes, seen pg_snapshot, OUT lowest bigint)
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    SELECT min(floor) FILTER (WHERE has_ended),
           array_agg(xid) FILTER (WHERE NOT has_ended),
           array_agg(floor) FILTER (WHERE NOT has_ended)
    INTO lowest, notes.xids, notes.floors
    FROM unnest(notes.xids, notes.floors) AS noted (xid, floor),
         pg_visible_in_snapshot(xid, seen) AS has_ended;
END $$;
