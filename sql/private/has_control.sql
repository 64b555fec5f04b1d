-- Whether the text holds one of Unicode's control characters.
CREATE FUNCTION outbox._has_control(value text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
SELECT value COLLATE "C" ~ E'[\\u0001-\\u001f\\u007f-\\u009f]'
$$;
