-- Returns the type itself, or for a domain its underlying base type.
CREATE FUNCTION outbox._base_type(declared regtype) RETURNS regtype
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
WITH RECURSIVE chain (type, base) AS (
    SELECT oid, typbasetype FROM pg_type WHERE oid = declared
    UNION ALL
    SELECT oid, typbasetype FROM pg_type JOIN chain ON oid = base)
SELECT type::regtype FROM chain WHERE base = 0
$$;

-- Whether values of this type are text, so that a cast to text gives their content unchanged.
CREATE FUNCTION outbox._is_text(base_type regtype) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
SELECT typcategory = 'S' OR oid IN ('json'::regtype, 'xml'::regtype)
FROM pg_type WHERE oid = base_type
$$;
