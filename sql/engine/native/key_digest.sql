-- The key of _held_key.
CREATE FUNCTION outbox._key_digest(destination_id int, idempotency_key text) RETURNS uuid
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'outbox_key_digest';
