-- The first step of cancel and replace. Checks the caller's rights and the idempotency key. Then
-- waits for any other transaction that is cancelling or replacing with the same key.
--
-- Returns the destination's id (source_id), the key's digest (wanted), and the open entry that has
-- the key (holder). The holder is NULL if there is no such entry.
CREATE FUNCTION outbox._begin_replacing(
    caller name, used name, destination text, idempotency_key text,
    OUT source_id int, OUT wanted uuid, OUT holder bigint
) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_writer(caller, used, destination),
            outbox._require('idempotency_key', idempotency_key),
            outbox._check_idempotency_key(idempotency_key);
    PERFORM outbox._lock_for_writing(), outbox._reserve_destination(destination);
    source_id := outbox._destination_id(destination);
    wanted := outbox._key_digest(source_id, idempotency_key);

    -- The insert serves as a lock on the key: another insert of the same digest waits until this
    -- transaction ends. Unlike an advisory lock, it uses no space in the server's lock table. If
    -- this transaction has a replacement pending for the key, the delete returns that entry.
    INSERT INTO outbox._replacement (digest) VALUES (wanted) ON CONFLICT DO NOTHING;
    DELETE FROM outbox._replacement WHERE digest = wanted RETURNING entry_id INTO holder;
    holder := coalesce(holder, (SELECT entry_id FROM outbox._held_key
                                WHERE digest = wanted AND free_at IS NULL));
END $$;

-- Returns the open copies of the source's entries that have this idempotency key. Also deletes the
-- rows of settled copies from _keyed_copy, so that replacing one key again and again does not get
-- slower.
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

-- The deferred trigger on _replacement. It moves an idempotency key's reservation to the new entry,
-- which _replace could not do while the former entry was leased.
CREATE FUNCTION outbox._take_key_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holder bigint;
BEGIN
    DELETE FROM outbox._replacement WHERE (digest, entry_id) = (NEW.digest, NEW.entry_id);
    IF NOT FOUND THEN
        -- This transaction has since replaced or cancelled the new entry too.
        RETURN NULL;
    END IF;
    -- If the former entry has been delivered meanwhile, a plain enqueue may have reserved the key.
    -- Supersede whichever entry has the key, and repeat until the reservation succeeds.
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
