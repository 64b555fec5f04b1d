-- Refuses a control character; NULL passes.
CREATE FUNCTION outbox._check_printable(argument text, value text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._has_control(value) THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('%s must not hold a control character', argument);
    END IF;
END $$;
