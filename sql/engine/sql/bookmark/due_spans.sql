-- The spans of due times that a bookmark has left to look at, ascending.
CREATE FUNCTION outbox._due_spans(times timestamptz[], low_water timestamptz)
RETURNS TABLE (first timestamptz, last timestamptz) LANGUAGE sql IMMUTABLE AS $$
SELECT first, CASE WHEN first = low_water THEN 'infinity' ELSE first END
FROM unnest(times || low_water) AS first
$$;
