-- Refuses what cannot be a topic or a content type.
CREATE FUNCTION outbox._require_name(argument text, value text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF value = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must not be empty', argument);
    END IF;
    PERFORM outbox._require(argument, value), outbox._check_size(argument, value, 255),
            outbox._check_printable(argument, value);
END $$;

-- Refuses what cannot be an idempotency key; NULL passes.
CREATE FUNCTION outbox._check_idempotency_key(value text) RETURNS void LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM outbox._check_size('idempotency_key', value, 4096);
    IF value = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'idempotency_key must not be empty';
    END IF;
END $$;

-- Checks an entry's arguments other than its headers, payload and content type.
CREATE FUNCTION outbox._check_entry(
    topic text, key text, type text, idempotency_key text, sequence_no bigint,
    not_before timestamptz, tombstone boolean
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_name('topic', topic),
            outbox._check_size('type', type, 255), outbox._check_printable('type', type),
            outbox._check_size('key', key, 4096),
            outbox._check_idempotency_key(idempotency_key);
    IF key IS NULL AND tombstone THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tombstone needs a key';
    ELSIF key IS NULL AND sequence_no IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sequence_no needs a key';
    ELSIF NOT isfinite(not_before) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'not_before must be a finite time';
    END IF;
END $$;

-- Refuses headers that are too large, are not a flat JSON object of strings, contain a control
-- character, or have an empty or reserved name; NULL passes.
CREATE FUNCTION outbox._check_headers(headers jsonb) RETURNS void LANGUAGE plpgsql STRICT AS $$
DECLARE
    -- The engines' shortcuts, _are_plain_headers and validate.rs, must know the same names.
    reserved CONSTANT text[] := '{id, type, sequence_no, content-type}';
    header record;
BEGIN
    PERFORM outbox._check_far_over('headers', headers, 65536);
    PERFORM outbox._check_size('headers', headers::text, 65536);
    IF jsonb_typeof(headers) <> 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'headers must be a flat JSON object of strings';
    END IF;
    FOR header IN SELECT key AS name, value FROM jsonb_each(headers) LOOP
        IF header.name = '' THEN
            RAISE invalid_parameter_value USING MESSAGE = 'a name in headers must not be empty';
        ELSIF outbox._has_control(header.name) THEN
            RAISE invalid_parameter_value USING MESSAGE =
                'a name in headers must not hold a control character';
        ELSIF lower(header.name COLLATE "C") = ANY (reserved) THEN
            RAISE invalid_parameter_value USING MESSAGE = format(
                'headers must not hold %s: %s are reserved',
                to_json(header.name), array_to_string(reserved, ', '));
        ELSIF jsonb_typeof(header.value) <> 'string' THEN
            RAISE invalid_parameter_value USING MESSAGE = format(
                'headers must be a flat JSON object of strings, but %s is no string',
                to_json(header.name));
        ELSIF outbox._has_control(header.value #>> '{}') THEN
            RAISE invalid_parameter_value USING MESSAGE = format(
                'the value of %s in headers must not hold a control character',
                to_json(header.name));
        END IF;
    END LOOP;
END $$;

-- Checks the bytes to deliver. They must be NULL for a tombstone, and only for a tombstone.
CREATE FUNCTION outbox._check_payload(body bytea, tombstone boolean, most_bytes int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF octet_length(body) > most_bytes THEN
        RAISE program_limit_exceeded USING MESSAGE = format(
            'payload (see max_payload_bytes) is %s bytes; the limit is %s bytes',
            octet_length(body), most_bytes);
    ELSIF tombstone AND body IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a tombstone must have a NULL payload';
    ELSIF body IS NULL AND NOT tombstone THEN
        RAISE null_value_not_allowed USING MESSAGE =
            'payload (unless tombstone => true) must not be NULL';
    END IF;
END $$;

-- Applies every rule about what may be enqueued. Returns the bytes to deliver, or NULL for a
-- tombstone. The payload is in "bytes" if content_type is given, and otherwise in "payload".
--
-- For speed, each engine accepts a plainly valid entry by itself. It calls this function for every
-- other entry.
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
