-- The type itself, or for a domain the type that it stores.
CREATE FUNCTION outbox._base_type(declared regtype) RETURNS regtype
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
WITH RECURSIVE chain (type, base) AS (
    SELECT oid, typbasetype FROM pg_type WHERE oid = declared
    UNION ALL
    SELECT oid, typbasetype FROM pg_type JOIN chain ON oid = base)
SELECT type::regtype FROM chain WHERE base = 0
$$;

-- Whether a value of this type is itself the text that a cast to text gives.
CREATE FUNCTION outbox._is_text(base_type regtype) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
SELECT typcategory = 'S' OR oid IN ('json'::regtype, 'xml'::regtype)
FROM pg_type WHERE oid = base_type
$$;
