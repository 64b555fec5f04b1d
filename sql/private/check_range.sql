-- Refuses a value out of range; NULL passes.
CREATE FUNCTION outbox._check_range(
    argument text, value anyelement, lowest anyelement, highest anyelement
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF value NOT BETWEEN lowest AND highest THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('%s must be between %s and %s, not %s', argument, lowest, highest, value);
    END IF;
END $$;
