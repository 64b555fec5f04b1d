-- Locks out enqueue; false if an open transaction has enqueued.
CREATE FUNCTION outbox._try_lock_destination(destination_id int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(outbox._existence_lock(
            (SELECT name FROM outbox._destination WHERE id = destination_id))) THEN
        RETURN false;
    END IF;
    -- This is how a writer with an older snapshot learns of the drop.
    PERFORM FROM outbox._destination WHERE id = destination_id FOR UPDATE;
    RETURN true;
END $$;
