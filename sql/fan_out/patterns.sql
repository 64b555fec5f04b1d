-- Returns how many characters a pattern has before its first * and after its last *. A pattern
-- without * counts as a prefix of the greatest possible length, so that all exact patterns share
-- one shape.
CREATE FUNCTION outbox._shape_of(pattern text) RETURNS int[] LANGUAGE sql IMMUTABLE AS $$
SELECT CASE WHEN pattern IS NULL THEN '{0, 0}'
            WHEN strpos(pattern, '*') = 0 THEN '{255, 0}'
            ELSE ARRAY[strpos(pattern, '*') - 1, strpos(reverse(pattern), '*') - 1] END
$$;

-- Joins the first and last characters of a topic and a type into one search key. The shape gives
-- the four lengths. A pattern and any value that matches it produce the same key.
CREATE FUNCTION outbox._ends_of(topic text, type text, shape int[]) RETURNS text
LANGUAGE sql STABLE AS $$
SELECT concat(left(topic, shape[1]), E'\n', right(topic, shape[2]), E'\n',
              left(type, shape[3]), E'\n', right(type, shape[4]))
$$;

-- Whether a value matches a pattern. * is the only wildcard, and an empty pattern matches every
-- value. A NULL value counts as empty.
CREATE FUNCTION outbox._matches(value text, pattern text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
SELECT pattern = '' OR coalesce(value, '') LIKE replace(
    replace(replace(replace(pattern, '!', '!!'), '%', '!%'), '_', '!_'), '*', '%') ESCAPE '!'
$$;

-- Returns, in ascending order, the ids of the destinations with a subscription that matches the
-- topic and type. A NULL type counts as empty. The recursive query skips through the index from one
-- distinct shape to the next.
CREATE FUNCTION outbox._subscribers(source int, for_topic text, for_type text) RETURNS int[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE known (shape) AS (
            SELECT min(shape) FROM outbox._subscription WHERE source_id = source
            UNION ALL
            SELECT (SELECT min(s.shape) FROM outbox._subscription s
                    WHERE s.source_id = source AND s.shape > known.shape)
            FROM known WHERE shape IS NOT NULL)
        SELECT DISTINCT destination_id FROM known, LATERAL (
            SELECT * FROM outbox._subscription s
            WHERE s.source_id = source AND s.shape = known.shape
              AND s.ends = outbox._ends_of(for_topic, for_type, known.shape)
            OFFSET 0) near
        WHERE outbox._matches(for_topic, topic) AND outbox._matches(for_type, type)
        ORDER BY 1);
END $$;
