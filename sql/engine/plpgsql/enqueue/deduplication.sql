-- The first 128 bits of the SHA-256 of the bytes, as a uuid.
CREATE FUNCTION outbox._uuid_of(bytes bytea) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$
SELECT encode(substr(sha256(bytes), 1, 16), 'hex')::uuid
$$;

-- Draws an entry id, reserves the idempotency key with this digest for it, and returns the id.
-- Returns NULL if another entry has reserved the key.
--
-- It waits for a running transaction that is reserving or freeing the same key. It keeps no lock
-- that a worker needs.
CREATE FUNCTION outbox._hold_key(wanted uuid) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    id bigint;
BEGIN
    -- Take the writer's lock before reading the tables; _lock_for_writing says why.
    LOCK outbox._held_key, outbox._key_release IN ROW EXCLUSIVE MODE;
    -- A shortcut for a plain duplicate. It is safe only under READ COMMITTED, because an older
    -- snapshot could show a reservation that has been freed since.
    IF current_setting('transaction_isolation') = 'read committed' THEN
        PERFORM FROM outbox._held_key holder
        WHERE digest = wanted AND xmax = '0'
          AND (outbox._reserved_until(holder) <= clock_timestamp()) IS NOT TRUE;
        IF FOUND THEN
            RETURN NULL;
        END IF;
    END IF;
    id := outbox._draw_id();
    INSERT INTO outbox._held_key (digest, entry_id) VALUES (wanted, id) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN id;
    END IF;

    -- The key is reserved, but its dedup_window may have passed, and then this entry takes it over.
    -- If not, the statement has still locked the reservation's row, for which a cancel would wait.
    -- STRICT then raises an error, and the rollback of this block releases the lock.
    BEGIN
        INSERT INTO outbox._held_key AS holder (digest, entry_id) VALUES (wanted, id)
        ON CONFLICT (digest) DO UPDATE SET entry_id = id, free_at = NULL
        WHERE outbox._reserved_until(holder) <= clock_timestamp()
        RETURNING entry_id INTO STRICT id;
        RETURN id;
    EXCEPTION WHEN no_data_found THEN
        RETURN NULL;
    END;
END $$;

-- Reserves a sequence number for an entry. Raises unique_violation if the number is already
-- reserved for this destination, topic and key.
CREATE FUNCTION outbox._hold_sequence_no(
    for_destination int, topic text, key text, sequence_no bigint, for_entry bigint
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox._held_sequence (digest, entry_id)
    VALUES (outbox._sequence_digest(for_destination, topic, key, sequence_no), for_entry)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE unique_violation USING MESSAGE = format(
            'sequence_no %s was already enqueued for key %s on topic %s',
            sequence_no, to_json(key), to_json(topic));
    END IF;
END $$;
