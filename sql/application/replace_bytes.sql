CREATE FUNCTION outbox.replace_bytes(
    topic text,
    payload bytea,
    key text DEFAULT NULL,
    type text DEFAULT NULL,
    headers jsonb DEFAULT NULL,
    idempotency_key text DEFAULT NULL,
    sequence_no bigint DEFAULT NULL,
    destination text DEFAULT 'default',
    not_before timestamptz DEFAULT NULL,
    message_id uuid DEFAULT NULL,
    tombstone boolean DEFAULT false,
    content_type text DEFAULT 'application/octet-stream'
) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN outbox._replace(
        current_user, topic, NULL, payload, coalesce(content_type, 'application/octet-stream'),
        key, type, headers, idempotency_key, sequence_no, coalesce(destination, 'default'),
        not_before, message_id, tombstone IS TRUE);
END $$;
COMMENT ON FUNCTION outbox.replace_bytes IS
    'Like replace, for a payload that is delivered byte for byte.';
