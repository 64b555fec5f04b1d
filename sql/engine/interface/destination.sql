-- Keeps a destination from being dropped until this transaction ends, and returns its
-- max_payload_bytes. Returns NULL if the destination does not exist.
CREATE FUNCTION outbox._reserve_destination(destination text) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_sound(), outbox._keep_destination(destination);
    RETURN (SELECT max_payload_bytes FROM outbox._settings
            WHERE name = destination AND NOT dropped);
END $$;

-- Keeps writers from enqueuing to a destination until this transaction ends. It does not wait for
-- them: it returns false if a running transaction has enqueued there.
CREATE FUNCTION outbox._try_lock_destination(destination_id int) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(outbox._existence_lock(
            (SELECT name FROM outbox._destination WHERE id = destination_id))) THEN
        RETURN false;
    END IF;
    -- A writer with an older snapshot learns of the drop through a conflict on this row; see
    -- _keep_destination.
    PERFORM FROM outbox._destination WHERE id = destination_id FOR UPDATE;
    RETURN true;
END $$;

-- Makes every connection discard its cursors and verify the tables again.
CREATE FUNCTION outbox._invalidate_caches() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._next_ascending('outbox._epoch');
END $$;
