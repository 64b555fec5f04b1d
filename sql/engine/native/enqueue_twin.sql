-- Like enqueue, or with a content_type enqueue_bytes, but the entry neither heeds nor holds its
-- idempotency key.
CREATE FUNCTION outbox._enqueue_twin(
    topic text, payload jsonb, bytes bytea, content_type text, key text, type text, headers jsonb,
    idempotency_key text, sequence_no bigint, destination text, not_before timestamptz,
    message_id uuid, tombstone boolean
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_enqueue_twin';
