-- The key of _held_key.
CREATE FUNCTION outbox._key_digest(destination_id int, idempotency_key text) RETURNS uuid
LANGUAGE sql STABLE AS $$
SELECT outbox._uuid_of(int4send(destination_id) || convert_to(idempotency_key, 'UTF8'))
$$;
