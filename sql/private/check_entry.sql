-- Checks all of an entry but its headers and payload.
CREATE FUNCTION outbox._check_entry(
    topic text, key text, type text, idempotency_key text, sequence_no bigint,
    not_before timestamptz, tombstone boolean
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_name('topic', topic),
            outbox._check_size('type', type, 255), outbox._check_printable('type', type),
            outbox._check_size('key', key, 4096),
            outbox._check_size('idempotency_key', idempotency_key, 4096);
    IF idempotency_key = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'idempotency_key must not be empty';
    ELSIF key IS NULL AND tombstone THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tombstone needs a key';
    ELSIF key IS NULL AND sequence_no IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sequence_no needs a key';
    ELSIF NOT isfinite(not_before) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'not_before must be a finite time';
    END IF;
END $$;
