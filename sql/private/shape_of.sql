-- How many characters a pattern has before its first * and after its last. One without any counts
-- as the longest topic, so that all of those have one shape.
CREATE FUNCTION outbox._shape_of(pattern text) RETURNS int[] LANGUAGE sql IMMUTABLE AS $$
SELECT CASE WHEN pattern IS NULL THEN '{0, 0}'
            WHEN strpos(pattern, '*') = 0 THEN '{255, 0}'
            ELSE ARRAY[strpos(pattern, '*') - 1, strpos(reverse(pattern), '*') - 1] END
$$;
