-- Refuses an interval out of range, as _duration reads it; NULL passes.
CREATE FUNCTION outbox._check_interval(
    argument text, value interval, lowest interval, highest interval
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF extract(epoch FROM value)
       NOT BETWEEN extract(epoch FROM lowest) AND extract(epoch FROM highest) THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('%s must be between %s and %s, not %s', argument, lowest, highest, value);
    END IF;
END $$;
