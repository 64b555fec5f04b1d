-- The first half of the SHA-256.
CREATE FUNCTION outbox._uuid_of(bytes bytea) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$
SELECT encode(substr(sha256(bytes), 1, 16), 'hex')::uuid
$$;

-- Draws an id and gives it an idempotency key. NULL if another entry holds the key. It waits for a
-- transaction that is taking or freeing it, and keeps no lock that a worker needs.
CREATE FUNCTION outbox._hold_key(wanted uuid) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    id bigint;
BEGIN
    -- Before it is read; see _lock_for_writing.
    LOCK outbox._held_key IN ROW EXCLUSIVE MODE;
    -- An older snapshot could show a key that has been freed since.
    IF current_setting('transaction_isolation') = 'read committed' THEN
        PERFORM FROM outbox._held_key
        WHERE digest = wanted AND xmax = '0' AND (free_at <= clock_timestamp()) IS NOT TRUE;
        IF FOUND THEN
            RETURN NULL;
        END IF;
    END IF;
    id := outbox._draw_id();
    INSERT INTO outbox._held_key (digest, entry_id) VALUES (wanted, id) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN id;
    END IF;

    -- Its dedup_window may have passed. If not, rolling back lets go of the holder's row.
    BEGIN
        INSERT INTO outbox._held_key AS holder (digest, entry_id) VALUES (wanted, id)
        ON CONFLICT (digest) DO UPDATE SET entry_id = id, free_at = NULL
        WHERE holder.free_at <= clock_timestamp()
        RETURNING entry_id INTO STRICT id;
        RETURN id;
    EXCEPTION WHEN no_data_found THEN
        RETURN NULL;
    END;
END $$;

-- Gives a sequence number to an entry, or refuses it.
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
