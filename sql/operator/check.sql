-- A problem may lie in any destination, so a confined role learns only its kind.
CREATE FUNCTION outbox.check() RETURNS TABLE (problem text, detail text, remedy text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
SELECT problem,
       CASE WHEN reach IS NULL THEN detail ELSE 'not shown to a role that is confined' END,
       CASE WHEN reach IS NULL THEN remedy ELSE 'Ask the database''s owner to check.' END
FROM outbox._problems(), outbox._reach(outbox._session_role(), '{check}') AS reach
$$;
COMMENT ON FUNCTION outbox.check IS
    'Lists what is wrong with the stored outbox; nothing if all is well.';
