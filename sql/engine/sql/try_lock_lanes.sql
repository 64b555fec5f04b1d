-- Locks lanes without waiting, and returns the busy ones.
CREATE FUNCTION outbox._try_lock_lanes(destination_id int, lanes bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    locked bigint[];
    busy bigint[];
BEGIN
    -- Outside any short timeout, so that a lock on the table is not taken for busy keys.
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
