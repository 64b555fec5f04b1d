-- Whether a jsonb is small enough to convert to text before its size is checked. Even if all of its
-- numbers are huge, such a value prints as less than 30 MB.
CREATE FUNCTION outbox._is_small(value jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
SELECT pg_column_size(value) <= 2048 AND pg_column_compression(value) IS NULL
$$;

-- Refuses a jsonb whose text is certain to exceed the limit, without building that text. A value
-- that passes may still be too large, so the caller must check the exact size afterwards.
CREATE FUNCTION outbox._check_far_over(argument text, value jsonb, most_bytes int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF value IS NULL OR outbox._is_small(value) THEN
        RETURN;
    END IF;
    -- A stored jsonb is never ten times the size of its text, so the stored size gives a lower
    -- bound. A small jsonb can still have a huge text, since a number stored in ten bytes can print
    -- as 131,072 digits. So the numbers are printed one by one, until their total length passes the
    -- limit.
    IF pg_column_size(value) / 10 > most_bytes + 8 OR EXISTS (
        SELECT FROM (
            SELECT sum(length(number::text)) OVER (ROWS UNBOUNDED PRECEDING) AS digits
            FROM jsonb_path_query(value, 'strict $.** ? (@.type() == "number")') AS number) so_far
        WHERE digits > most_bytes)
    THEN
        RAISE program_limit_exceeded USING MESSAGE =
            format('%s is over the limit of %s bytes', argument, most_bytes);
    END IF;
END $$;
