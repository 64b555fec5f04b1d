-- Begins cancel and replace: checks the caller and the key, waits for any other transaction that
-- is doing either with it, and finds the open entry that has it.
CREATE FUNCTION outbox._begin_replacing(
    caller name, used name, destination text, idempotency_key text,
    OUT source_id int, OUT wanted uuid, OUT holder bigint
) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_writer(caller, used, destination),
            outbox._require('idempotency_key', idempotency_key),
            outbox._check_size('idempotency_key', idempotency_key, 4096);
    IF idempotency_key = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'idempotency_key must not be empty';
    END IF;
    PERFORM outbox._lock_for_writing(), outbox._reserve_destination(destination);
    source_id := outbox._destination_id(destination);
    wanted := outbox._key_digest(source_id, idempotency_key);

    -- Others wait for an insert as long as its transaction is open, and it takes no lock's memory.
    INSERT INTO outbox._replacement (digest) VALUES (wanted) ON CONFLICT DO NOTHING;
    DELETE FROM outbox._replacement WHERE digest = wanted RETURNING entry_id INTO holder;
    holder := coalesce(holder, (SELECT entry_id FROM outbox._held_key
                                WHERE digest = wanted AND free_at IS NULL));
END $$;
