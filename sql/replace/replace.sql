-- The part of replace and replace_bytes that runs as the owner. The payload is in "bytes" if
-- content_type is given, and otherwise in "payload".
CREATE FUNCTION outbox._replace(
    caller outbox._caller, topic text, payload jsonb, bytes bytea, content_type text, key text,
    type text, headers jsonb, idempotency_key text, sequence_no bigint, destination text,
    not_before timestamptz, message_id uuid, tombstone boolean
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old record := outbox._begin_replacing(
        caller, CASE WHEN content_type IS NULL THEN 'replace' ELSE 'replace_bytes' END,
        destination, idempotency_key);
    new_id bigint;
BEGIN
    IF sequence_no IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'replace takes no sequence_no, since the entry that it replaces may arrive too';
    ELSIF old.source_id IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM outbox._supersede(old.holder || outbox._open_copies(old.source_id, idempotency_key));
    new_id := outbox._enqueue_twin(topic, payload, bytes, content_type, key, type, headers,
                                   idempotency_key, NULL, destination, not_before, message_id,
                                   tombstone);
    DELETE FROM outbox._held_key WHERE digest = old.wanted;
    INSERT INTO outbox._held_key (digest, entry_id)
    SELECT old.wanted, new_id WHERE new_id IS NOT NULL;
    RETURN new_id;
END $$;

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
