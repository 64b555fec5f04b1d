-- Refuses NULL.
CREATE FUNCTION outbox._require(argument text, value anyelement) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF value IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = format('%s must not be NULL', argument);
    END IF;
END $$;

-- Refuses NULL, blank text, and text over most_bytes if that is given.
CREATE FUNCTION outbox._require_text(argument text, value text, most_bytes int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require(argument, value), outbox._check_size(argument, value, most_bytes);
    IF btrim(value) = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must not be empty', argument);
    END IF;
END $$;

-- Refuses overlong text; NULL passes.
CREATE FUNCTION outbox._check_size(argument text, value text, most_bytes int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF octet_length(value) > most_bytes THEN
        RAISE program_limit_exceeded USING MESSAGE =
            format('%s is %s bytes; the limit is %s bytes', argument, octet_length(value),
                   most_bytes);
    END IF;
END $$;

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

-- Refuses an interval out of range; NULL passes. Lengths are compared as _duration defines them.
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

-- Returns each distinct id, except NULL, with the position at which it first occurs in the array.
-- Operators' functions use the position to report outcomes in the order of their input.
CREATE FUNCTION outbox._each(ids bigint[]) RETURNS TABLE (id bigint, place bigint)
LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT id, min(place)
    FROM unnest(ids) WITH ORDINALITY AS given (id, place) WHERE id IS NOT NULL GROUP BY id;
END;
