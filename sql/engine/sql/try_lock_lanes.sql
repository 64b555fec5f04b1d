-- Locks lanes without waiting, and returns the busy ones.
--
-- A lane without a row is locked by an INSERT, which knows no SKIP LOCKED. So this tries the lanes
-- together under a short timeout, and then each half.
CREATE FUNCTION outbox._try_lock_lanes(destination_id int, lanes bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    own_timeout text := current_setting('lock_timeout');
    half int;
BEGIN
    -- Outside the timeout, so that a lock on the table is not taken for busy keys.
    LOCK outbox._lane IN ROW EXCLUSIVE MODE;
    BEGIN
        SET LOCAL lock_timeout = '2 ms';
        PERFORM outbox._hold_lanes(destination_id, lanes);
        PERFORM set_config('lock_timeout', own_timeout, true);
        RETURN '{}';
    EXCEPTION WHEN lock_not_available THEN
        lanes := ARRAY(SELECT DISTINCT unnest(lanes));
    END;
    half := cardinality(lanes) / 2;
    IF half = 0 THEN
        RETURN lanes;
    END IF;
    RETURN outbox._try_lock_lanes(destination_id, lanes[:half])
        || outbox._try_lock_lanes(destination_id, lanes[half + 1:]);
END $$;
