-- The narrowest access that gives a function or view.
CREATE FUNCTION outbox._least_access(used name) RETURNS text LANGUAGE sql IMMUTABLE AS $$
SELECT coalesce((
    SELECT access
    FROM unnest('{monitor, writer, worker}'::text[]) WITH ORDINALITY AS kind (access, place)
    JOIN outbox._rights() USING (access)
    WHERE used = ANY (objects) ORDER BY place LIMIT 1), 'operator')
$$;
