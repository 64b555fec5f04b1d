-- Removing nothing from a lane still locks it, even one that has no entries parked.
CREATE FUNCTION outbox._lock_lanes(destination_id int, lanes bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._unpark(destination_id, lanes, array_fill(0::bigint, ARRAY[cardinality(lanes)]));
END $$;
