-- No jsonb is ten times the size of its text, so a huge one is refused without being printed.
CREATE FUNCTION outbox._check_far_over(argument text, value jsonb, most_bytes int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF pg_column_size(value) / 10 > most_bytes + 8 THEN
        RAISE program_limit_exceeded USING MESSAGE =
            format('%s is far over the limit of %s bytes', argument, most_bytes);
    END IF;
END $$;
