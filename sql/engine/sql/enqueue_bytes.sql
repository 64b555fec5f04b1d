CREATE FUNCTION outbox.enqueue_bytes(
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
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    content_type := coalesce(content_type, 'application/octet-stream');
    PERFORM outbox._require_name('content_type', content_type);
    RETURN outbox._enqueue(
        topic, payload, CASE WHEN payload IS NOT NULL THEN content_type END, key, type, headers,
        idempotency_key, sequence_no, coalesce(destination, 'default'), not_before, message_id,
        tombstone IS TRUE);
END $$;
