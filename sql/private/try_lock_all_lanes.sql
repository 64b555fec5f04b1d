-- Locks all of the lanes without waiting, or none.
CREATE FUNCTION outbox._try_lock_all_lanes(for_destination int, lanes bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._try_lock_lanes(for_destination, lanes) <> '{}' THEN
        RAISE lock_not_available;
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;
