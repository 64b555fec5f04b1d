CREATE FUNCTION outbox.cancel(idempotency_key text, destination text DEFAULT 'default')
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN outbox._cancel(current_user, idempotency_key, coalesce(destination, 'default'));
END $$;
COMMENT ON FUNCTION outbox.cancel IS
    'Discards the open entry with this idempotency key unless it is leased, and says whether it '
    'did.';
