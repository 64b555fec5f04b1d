-- The beginning and the end of a topic and a type, or of their patterns, as long as the shape says.
CREATE FUNCTION outbox._ends_of(topic text, type text, shape int[]) RETURNS text
LANGUAGE sql STABLE AS $$
SELECT concat(left(topic, shape[1]), E'\n', right(topic, shape[2]), E'\n',
              left(type, shape[3]), E'\n', right(type, shape[4]))
$$;
