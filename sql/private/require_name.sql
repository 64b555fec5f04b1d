-- Refuses what cannot be a topic or a content type.
CREATE FUNCTION outbox._require_name(argument text, value text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF value = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must not be empty', argument);
    END IF;
    PERFORM outbox._require(argument, value), outbox._check_size(argument, value, 255),
            outbox._check_printable(argument, value);
END $$;
