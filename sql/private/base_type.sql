-- The type itself, or for a domain the type that it stores.
CREATE FUNCTION outbox._base_type(declared regtype) RETURNS regtype
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
WITH RECURSIVE chain (type, base) AS (
    SELECT oid, typbasetype FROM pg_type WHERE oid = declared
    UNION ALL
    SELECT oid, typbasetype FROM pg_type JOIN chain ON oid = base)
SELECT type::regtype FROM chain WHERE base = 0
$$;
