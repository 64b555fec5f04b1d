-- Deletes all of these ready rows, or none if a transaction has touched one. Locking them first
-- would cost as much again.
CREATE FUNCTION outbox._try_delete_ready(tids tid[]) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '1 ms' AS $$
DECLARE
    deleted int;
BEGIN
    -- The timeout is for a row that somebody takes between the look at xmax and the deletion.
    DELETE FROM outbox._ready WHERE ctid = ANY (tids) AND xmax = '0';
    GET DIAGNOSTICS deleted = ROW_COUNT;
    IF deleted < cardinality(tids) THEN
        RAISE lock_not_available;
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;
