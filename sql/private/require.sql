-- Refuses NULL.
CREATE FUNCTION outbox._require(argument text, value anyelement) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF value IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = format('%s must not be NULL', argument);
    END IF;
END $$;
