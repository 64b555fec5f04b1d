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

-- The open copies of a source's entries with an idempotency key. It forgets the settled ones, so
-- that a key which is replaced again and again does not get slower.
CREATE FUNCTION outbox._open_copies(source_id int, idempotency_key text) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    copies bigint[] := ARRAY(SELECT id FROM outbox._keyed_copy
                             WHERE digest = outbox._digest(source_id::text, idempotency_key));
BEGIN
    IF copies = '{}' THEN
        RETURN copies;
    END IF;
    DELETE FROM outbox._keyed_copy WHERE id = ANY (copies) AND id NOT IN (
        SELECT id FROM outbox.entries WHERE id = ANY (copies) AND status IN ('open', 'blocked'));
    RETURN ARRAY(SELECT id FROM outbox.entries WHERE id = ANY (copies) AND status = 'open');
END $$;

-- The trigger that gives a replacement its idempotency key.
CREATE FUNCTION outbox._take_key_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holder bigint;
BEGIN
    DELETE FROM outbox._replacement WHERE (digest, entry_id) = (NEW.digest, NEW.entry_id);
    IF NOT FOUND THEN
        RETURN NULL;  -- This transaction has replaced or cancelled it in turn.
    END IF;
    -- If the former holder has been delivered meanwhile, a plain enqueue may have slipped in.
    LOOP
        holder := (SELECT entry_id FROM outbox._held_key WHERE digest = NEW.digest);
        PERFORM outbox._supersede(holder || ARRAY(
            SELECT id FROM outbox._copy WHERE original_id = holder AND cause = 'subscription'));
        DELETE FROM outbox._held_key WHERE (digest, entry_id) = (NEW.digest, holder);
        EXIT WHEN NOT EXISTS (SELECT FROM outbox.entries
                              WHERE id = NEW.entry_id AND status = 'open');
        INSERT INTO outbox._held_key (digest, entry_id) VALUES (NEW.digest, NEW.entry_id)
        ON CONFLICT DO NOTHING;
        EXIT WHEN FOUND;
    END LOOP;
    RETURN NULL;
END $$;
