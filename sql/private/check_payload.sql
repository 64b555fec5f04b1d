-- Checks the bytes to deliver, which only a tombstone lacks.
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
