-- The key of the advisory lock that keeps a destination from being dropped. Writers take the lock
-- shared, and drop_destination takes it exclusively. The key is made from the name and not the id,
-- so that a writer can take the lock before it reads the destination.
CREATE FUNCTION outbox._existence_lock(destination text) RETURNS bigint LANGUAGE sql STABLE AS $$
SELECT ('outbox._message'::regclass::bigint << 32) # hashtext(destination COLLATE "C")
$$;

-- Keeps a destination from being dropped until this transaction ends. It does not check that the
-- destination exists, so the caller must read the destination afterwards.
CREATE FUNCTION outbox._keep_destination(destination text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(outbox._existence_lock(destination));
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        -- This transaction's snapshot may still show a destination that has been dropped since. The
        -- row lock then raises a serialization failure (40001). Other changes do not conflict.
        PERFORM FROM outbox._destination WHERE name = destination FOR KEY SHARE;
    END IF;
END $$;

-- Raises an error if found_id is NULL, which means that the writer did not find the destination.
CREATE FUNCTION outbox._require_destination(destination text, found_id int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF found_id IS NOT NULL THEN
        RETURN;
    ELSIF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        -- The destination may have been created after this transaction's snapshot. The insert then
        -- raises a serialization failure (40001), which tells the application to retry. Otherwise
        -- the error below undoes the insert.
        INSERT INTO outbox._destination (name, id, dropped) VALUES (left(destination, 255), 0, true)
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM outbox._unknown_destination(destination);
END $$;
