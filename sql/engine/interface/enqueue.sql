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
) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN outbox._enqueue(
        current_user, topic, payload, NULL, NULL, key, type, headers, idempotency_key, sequence_no,
        coalesce(destination, 'default'), not_before, message_id, tombstone IS TRUE, false);
END $$;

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
) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN outbox._enqueue(
        current_user, topic, NULL, payload, coalesce(content_type, 'application/octet-stream'),
        key, type, headers, idempotency_key, sequence_no, coalesce(destination, 'default'),
        not_before, message_id, tombstone IS TRUE, false);
END $$;

-- Like enqueue, or like enqueue_bytes if there is a content_type, except that the idempotency key
-- is only stored: it is neither checked for a duplicate nor reserved. replace uses this, and
-- reserves the key itself.
CREATE FUNCTION outbox._enqueue_twin(
    topic text, payload jsonb, bytes bytea, content_type text, key text, type text, headers jsonb,
    idempotency_key text, sequence_no bigint, destination text, not_before timestamptz,
    message_id uuid, tombstone boolean
) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN outbox._enqueue(
        current_user, topic, payload, bytes, content_type, key, type, headers, idempotency_key,
        sequence_no, destination, not_before, message_id, tombstone, is_twin => true);
END $$;

-- Draws an entry id, puts it into the queue and returns it. The caller must insert the entry's row
-- into _message.
CREATE FUNCTION outbox._admit(
    destination_id int, key text, not_before timestamptz, expires_at timestamptz DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint;
BEGIN
    PERFORM outbox._require_sound();
    PERFORM outbox._keep_destination(name) FROM outbox._destination WHERE id = destination_id;
    entry_id := outbox._draw_id();
    IF not_before > clock_timestamp() THEN
        PERFORM outbox._schedule(destination_id, entry_id, not_before);
    ELSE
        INSERT INTO outbox._ready (id, lane, destination_id, expires_at)
        VALUES (entry_id, outbox._lane_of(entry_id, key, not_before), destination_id, expires_at);
    END IF;
    RETURN entry_id;
END $$;

-- Gives an entry of this transaction a new position, at the end of the queue. Does nothing if the
-- entry has been moved already, or is neither ready nor parked.
CREATE FUNCTION outbox._move_to_end(for_destination int, entry_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._move_row(ctid, id) FROM outbox._ready
    WHERE (destination_id, id) = (for_destination, entry_id);
    IF NOT FOUND THEN
        PERFORM outbox._move_parked(for_destination, entry_id, outbox._draw_id());
    END IF;
END $$;
