-- Private functions set no search_path: only the public ones, which do, can call them.

CREATE FUNCTION outbox._require(argument text, value anyelement) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF value IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = format('%s must not be NULL', argument);
    END IF;
END $$;
COMMENT ON FUNCTION outbox._require IS 'Private. Refuses NULL.';

CREATE FUNCTION outbox._check_size(argument text, value text, most_bytes int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF octet_length(value) > most_bytes THEN
        RAISE program_limit_exceeded USING MESSAGE =
            format('%s is %s bytes; the limit is %s bytes', argument, octet_length(value), most_bytes);
    END IF;
END $$;
COMMENT ON FUNCTION outbox._check_size IS 'Private. Refuses overlong text; NULL passes.';

CREATE FUNCTION outbox._require_text(argument text, value text, most_bytes int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require(argument, value), outbox._check_size(argument, value, most_bytes);
    IF btrim(value) = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must not be empty', argument);
    END IF;
END $$;
COMMENT ON FUNCTION outbox._require_text IS 'Private. Refuses NULL, blank and overlong text.';

CREATE FUNCTION outbox._check_range(argument text, value anyelement, lowest anyelement, highest anyelement)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF value NOT BETWEEN lowest AND highest THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('%s must be between %s and %s, not %s', argument, lowest, highest, value);
    END IF;
END $$;
COMMENT ON FUNCTION outbox._check_range IS 'Private. Refuses a value out of range; NULL passes.';

CREATE FUNCTION outbox._from_now(span interval) RETURNS timestamptz LANGUAGE sql
RETURN clock_timestamp() + make_interval(secs => extract(epoch FROM span));
COMMENT ON FUNCTION outbox._from_now IS 'Private. By the wall clock, with 24-hour days in every time zone.';

CREATE FUNCTION outbox._one_line(reason text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    line bytea := convert_to(
        regexp_replace(left(reason, 4000) COLLATE "C", '[\u0001-\u001f\u007f-\u009f\u2028\u2029]+', ' ', 'g'), 'UTF8');
    cut int := 997;
BEGIN
    IF length(line) <= 1000 THEN
        RETURN convert_from(line, 'UTF8');
    END IF;
    WHILE get_byte(line, cut) & 192 = 128 LOOP  -- inside a character
        cut := cut - 1;
    END LOOP;
    RETURN convert_from(substr(line, 1, cut), 'UTF8') || '...';
END $$;
COMMENT ON FUNCTION outbox._one_line IS 'Private. A reason as last_failure keeps it: one line of at most 1000 bytes.';

CREATE FUNCTION outbox._each(ids bigint[]) RETURNS TABLE (id bigint, place bigint) LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT id, min(place) FROM unnest(ids) WITH ORDINALITY AS given (id, place) WHERE id IS NOT NULL GROUP BY id;
END;
COMMENT ON FUNCTION outbox._each IS 'Private. Each id once, with where it first stands.';

CREATE FUNCTION outbox._destination_id(destination text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found_id int := (SELECT id FROM outbox._settings WHERE name = destination AND NOT dropped);
BEGIN
    PERFORM outbox._require('destination', destination);
    IF found_id IS NULL THEN
        RAISE undefined_object USING MESSAGE =
            format('destination "%s" does not exist; create it with outbox.create_destination', left(destination, 80));
    END IF;
    RETURN found_id;
END $$;
COMMENT ON FUNCTION outbox._destination_id IS 'Private. Refuses an unknown destination.';

CREATE FUNCTION outbox._digest(scope text, key text) RETURNS bytea LANGUAGE sql STABLE
RETURN sha256(convert_to(scope, 'UTF8') || '\x00'::bytea || convert_to(key, 'UTF8'));
COMMENT ON FUNCTION outbox._digest IS 'Private. The key of _inbox and _request.';
