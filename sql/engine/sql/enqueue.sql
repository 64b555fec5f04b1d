CREATE FUNCTION outbox.enqueue(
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
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF pg_column_size(payload) > 8192 THEN
        PERFORM outbox._check_far_over('payload (see max_payload_bytes)', payload,
                                       max_payload_bytes)
        FROM outbox._settings WHERE name = coalesce(destination, 'default');
    END IF;
    RETURN outbox._enqueue(
        topic, convert_to(payload::text, 'UTF8'), NULL, key, type, headers, idempotency_key,
        sequence_no, coalesce(destination, 'default'), not_before, message_id, tombstone IS TRUE);
END $$;
