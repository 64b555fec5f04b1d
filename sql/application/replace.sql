CREATE FUNCTION outbox.replace(
    topic text,
    payload jsonb,
    key text DEFAULT NULL,
    type text DEFAULT NULL,
    headers jsonb DEFAULT NULL,
    idempotency_key text DEFAULT NULL,
    sequence_no bigint DEFAULT NULL,
    destination text DEFAULT 'default',
    not_before timestamptz DEFAULT NULL,
    message_id uuid DEFAULT NULL,
    tombstone boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN outbox._replace(
        current_user, topic, payload, NULL, NULL, key, type, headers, idempotency_key, sequence_no,
        coalesce(destination, 'default'), not_before, message_id, tombstone IS TRUE);
END $$;
COMMENT ON FUNCTION outbox.replace IS
    'Like enqueue, but takes the idempotency key over, and discards the open entry that has it.';
