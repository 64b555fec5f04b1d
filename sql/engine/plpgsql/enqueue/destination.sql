-- Writers share this lock, and drop_destination takes it alone. It goes by the name, so that a
-- writer can take it before reading the destination.
CREATE FUNCTION outbox._existence_lock(destination text) RETURNS bigint LANGUAGE sql STABLE AS $$
SELECT ('outbox._message'::regclass::bigint << 32) # hashtext(destination COLLATE "C")
$$;

-- The destination, if it exists after this, cannot be dropped until this transaction ends.
CREATE FUNCTION outbox._keep_destination(destination text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(outbox._existence_lock(destination));
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        -- Raises 40001 if it was dropped since the snapshot, and minds no other change.
        PERFORM FROM outbox._destination WHERE name = destination FOR KEY SHARE;
    END IF;
END $$;

-- Refuses a destination for which the writer has found no id.
CREATE FUNCTION outbox._require_destination(destination text, found_id int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF found_id IS NOT NULL THEN
        RETURN;
    ELSIF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        -- Raises 40001 if it was created since the snapshot. Otherwise the error below undoes it.
        INSERT INTO outbox._destination (name, id, dropped) VALUES (left(destination, 255), 0, true)
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM outbox._unknown_destination(destination);
END $$;
