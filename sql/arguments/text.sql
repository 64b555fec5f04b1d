-- Shortens a failure's reason to the form stored in last_failure: one line of at most 1000 bytes.
CREATE FUNCTION outbox._one_line(reason text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    line bytea := convert_to(
        regexp_replace(left(reason, 4000) COLLATE "C",
                       $re$[\u0001-\u001f\u007f-\u009f\u2028\u2029]+$re$, ' ', 'g'), 'UTF8');
    cut int := 997;
BEGIN
    IF length(line) <= 1000 THEN
        RETURN convert_from(line, 'UTF8');
    END IF;
    -- Step back over UTF-8 continuation bytes, so that the cut does not split a character.
    WHILE get_byte(line, cut) & 192 = 128 LOOP
        cut := cut - 1;
    END LOOP;
    RETURN convert_from(substr(line, 1, cut), 'UTF8') || '...';
END $$;

-- Whether the text contains a Unicode control character.
CREATE FUNCTION outbox._has_control(value text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
SELECT value COLLATE "C" ~ E'[\\u0001-\\u001f\\u007f-\\u009f]'
$$;

-- Refuses a control character; NULL passes.
CREATE FUNCTION outbox._check_printable(argument text, value text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._has_control(value) THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('%s must not hold a control character', argument);
    END IF;
END $$;

-- Refuses what cannot be a destination's name or a pattern; NULL passes. That is text that is empty
-- or long, or that has a control character or one of Unicode's line separators.
CREATE FUNCTION outbox._check_one_line(argument text, value text) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM outbox._require_text(argument, value, 255);
    PERFORM outbox._check_printable(
        argument, regexp_replace(value COLLATE "C", $re$[\u2028\u2029]$re$, E'\n'));
END $$;
