-- The spans of due times that a bookmark has left to look at, ascending.
CREATE FUNCTION outbox._due_spans(times timestamptz[], floor timestamptz)
RETURNS TABLE (first timestamptz, last timestamptz) LANGUAGE sql IMMUTABLE AS $$
SELECT first, CASE WHEN first = floor THEN 'infinity' ELSE first END
FROM unnest(times || floor) AS first
$$;
