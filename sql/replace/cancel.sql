-- The part of cancel that runs as the owner.
CREATE FUNCTION outbox._cancel(caller outbox._caller, idempotency_key text, destination text)
RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key record := outbox._begin_replacing(caller, 'cancel', destination, idempotency_key);
    is_cancelled boolean := outbox._take_back(key.holder);
BEGIN
    PERFORM outbox._take_back(id)
    FROM unnest(outbox._open_copies(key.source_id, idempotency_key)) AS id;
    -- This transaction may have replaced a leased entry, and be cancelling the replacement. The
    -- leased entry then still has the key reserved, though it may yet be discarded. Free the key,
    -- so that a later enqueue is not dropped as a duplicate of that entry.
    DELETE FROM outbox._held_key
    WHERE digest = key.wanted AND entry_id <> key.holder AND outbox._is_superseded(entry_id);
    RETURN is_cancelled;
END $$;

CREATE FUNCTION outbox.cancel(idempotency_key text, destination text DEFAULT 'default')
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN outbox._cancel(current_user, idempotency_key, coalesce(destination, 'default'));
END $$;
COMMENT ON FUNCTION outbox.cancel IS
    'Discards the open entry with this idempotency key unless it is leased, and says whether it '
    'did.';
