-- * is the only wildcard, and an empty pattern matches all. A missing value counts as empty.
CREATE FUNCTION outbox._matches(value text, pattern text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
SELECT pattern = '' OR coalesce(value, '') LIKE replace(
    replace(replace(replace(pattern, '!', '!!'), '%', '!%'), '_', '!_'), '*', '%') ESCAPE '!'
$$;
