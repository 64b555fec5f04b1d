-- The part of cancel that runs as the owner.
CREATE FUNCTION outbox._cancel(caller outbox._caller, idempotency_key text, destination text)
RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key record := outbox._begin_replacing(caller, 'cancel', destination, idempotency_key);
    is_cancelled boolean := outbox._take_back(key.holder);
BEGIN
    PERFORM outbox._take_back(id)
    FROM unnest(outbox._open_copies(key.source_id, idempotency_key)) AS id;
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
