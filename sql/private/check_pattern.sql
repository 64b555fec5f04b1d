-- Refuses a pattern that no topic or type could match; NULL passes.
CREATE FUNCTION outbox._check_pattern(argument text, pattern text) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM outbox._require_text(argument, pattern, 255);
    IF pattern <> outbox._one_line(pattern) THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('%s must not hold a control character', argument);
    END IF;
END $$;
