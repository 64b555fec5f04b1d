-- Each id once, with where it first stands.
CREATE FUNCTION outbox._each(ids bigint[]) RETURNS TABLE (id bigint, place bigint)
LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT id, min(place)
    FROM unnest(ids) WITH ORDINALITY AS given (id, place) WHERE id IS NOT NULL GROUP BY id;
END;
