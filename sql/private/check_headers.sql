-- NULL passes.
CREATE FUNCTION outbox._check_headers(headers jsonb) RETURNS void LANGUAGE plpgsql STRICT AS $$
DECLARE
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
