-- Strikes off the noted transactions that a snapshot sees ended, and returns their lowest floor.
CREATE FUNCTION outbox._strike_ended(INOUT writers outbox._writers, seen pg_snapshot, OUT lowest bigint)
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    SELECT min(low_water) FILTER (WHERE has_ended),
           array_agg(xid) FILTER (WHERE NOT has_ended),
           array_agg(low_water) FILTER (WHERE NOT has_ended)
    INTO lowest, writers.xids, writers.low_waters
    FROM unnest(writers.xids, writers.low_waters) AS noted (xid, low_water),
         pg_visible_in_snapshot(xid, seen) AS has_ended;
END $$;
