-- The first step of cancel and replace. Checks the caller's rights and the idempotency key. Then
-- takes the key's turn, which waits for any other transaction that is taking or freeing the key.
--
-- Returns the destination's id (source_id), the key's digest (wanted), and the open entry that has
-- the key (holder). The holder is NULL if there is no such entry. For a removed endpoint, all
-- three are NULL.
CREATE FUNCTION outbox._begin_replacing(
    caller name, used name, destination text, idempotency_key text,
    OUT source_id int, OUT wanted uuid, OUT holder bigint
) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._lock_for_writing();
    PERFORM outbox._require_writer(caller, used, destination),
            outbox._require('idempotency_key', idempotency_key),
            outbox._check_idempotency_key(idempotency_key),
            outbox._reserve_destination(destination);
    source_id := (SELECT id FROM outbox._settings WHERE name = destination AND NOT dropped);
    IF source_id IS NULL AND outbox._is_removed(destination) THEN
        RETURN;
    END IF;
    source_id := coalesce(source_id, outbox._destination_id(destination));
    wanted := outbox._key_digest(source_id, idempotency_key);

    -- The turn is the lock on the key's row. If there is no row, one is inserted and deleted at
    -- once. That works as a lock, since another insert of the digest waits until this transaction
    -- ends. Unlike an advisory lock, neither takes any space in the server's lock table.
    INSERT INTO outbox._held_key (digest, entry_id) VALUES (wanted, 0)
    ON CONFLICT (digest) DO UPDATE SET digest = wanted WHERE false;
    IF FOUND THEN
        DELETE FROM outbox._held_key WHERE digest = wanted;
    ELSE
        holder := (SELECT entry_id FROM outbox._held_key reservation
                   WHERE digest = wanted AND outbox._reserved_until(reservation) IS NULL);
    END IF;
END $$;

-- Returns the open copies of the source's entries that have this idempotency key.
CREATE FUNCTION outbox._open_copies(source_id int, idempotency_key text) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    copies bigint[] := ARRAY(SELECT id FROM outbox._keyed_copy
                             WHERE digest = outbox._digest(source_id::text, idempotency_key));
BEGIN
    IF copies = '{}' THEN
        RETURN copies;
    END IF;
    RETURN ARRAY(SELECT id FROM outbox.entries WHERE id = ANY (copies) AND status = 'open');
END $$;
