-- Whether a value of this type is itself the text that a cast to text gives.
CREATE FUNCTION outbox._is_text(base_type regtype) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
SELECT typcategory = 'S' OR oid IN ('json'::regtype, 'xml'::regtype)
FROM pg_type WHERE oid = base_type
$$;
