-- It writes its tables directly and runs no SQL, so it needs neither a definer nor a search_path.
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
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_enqueue';
