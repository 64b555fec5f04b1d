-- Every rule about what may be enqueued. Returns the bytes to deliver, or NULL for a tombstone.
-- A content_type means that the payload is in "bytes".
--
-- Each engine recognises the plainly valid entry by itself, for speed, and leaves the rest to this.
CREATE FUNCTION outbox._checked_body(
    topic text, payload jsonb, bytes bytea, content_type text, key text, type text, headers jsonb,
    idempotency_key text, sequence_no bigint, not_before timestamptz, tombstone boolean,
    most_bytes int
) RETURNS bytea LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    body bytea;
BEGIN
    PERFORM outbox._check_entry(topic, key, type, idempotency_key, sequence_no, not_before,
                                tombstone),
            outbox._check_headers(headers),
            outbox._require_name('content_type', coalesce(content_type, 'application/json')),
            outbox._check_far_over('payload (see max_payload_bytes)', payload, most_bytes);
    body := coalesce(bytes, convert_to(payload::text, 'UTF8'));
    PERFORM outbox._check_payload(body, tombstone, most_bytes);
    RETURN body;
END $$;
