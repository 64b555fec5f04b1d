-- Keeps a destination from being dropped until this transaction ends, and returns its
-- max_payload_bytes. NULL if it is gone.
CREATE FUNCTION outbox._reserve_destination(destination text) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_sound(), outbox._keep_destination(destination);
    RETURN (SELECT max_payload_bytes FROM outbox._settings
            WHERE name = destination AND NOT dropped);
END $$;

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

-- Makes every connection drop its bookmarks, and verify the tables again.
CREATE FUNCTION outbox._invalidate_caches() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._next_ascending('outbox._epoch');
END $$;
