-- The destination, if it exists after this, cannot be dropped until this transaction ends.
CREATE FUNCTION outbox._keep_destination(destination text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(outbox._existence_lock(destination));
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        -- Raises 40001 if it was dropped since the snapshot, and minds no other change.
        PERFORM FROM outbox._destination WHERE name = destination FOR KEY SHARE;
    END IF;
END $$;
