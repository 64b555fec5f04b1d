-- Even if all of its numbers are huge, such a jsonb prints as less than 30 MB.
CREATE FUNCTION outbox._is_small(value jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
SELECT pg_column_size(value) <= 2048 AND pg_column_compression(value) IS NULL
$$;

-- Refuses a jsonb that is certain to be over the limit as text, without printing all of it.
CREATE FUNCTION outbox._check_far_over(argument text, value jsonb, most_bytes int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF value IS NULL OR outbox._is_small(value) THEN
        RETURN;
    END IF;
    -- No jsonb is ten times the size of its text. But a number of ten bytes can print as 131,072
    -- digits, so the numbers are printed one by one until they pass the limit.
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
