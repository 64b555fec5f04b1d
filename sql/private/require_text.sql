-- Refuses NULL, blank and overlong text.
CREATE FUNCTION outbox._require_text(argument text, value text, most_bytes int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require(argument, value), outbox._check_size(argument, value, most_bytes);
    IF btrim(value) = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must not be empty', argument);
    END IF;
END $$;
