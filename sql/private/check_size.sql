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
