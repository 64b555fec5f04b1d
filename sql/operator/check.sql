-- A problem may lie in any destination, so a confined role learns only its kind.
CREATE FUNCTION outbox._check_as(caller outbox._caller)
RETURNS TABLE (problem text, detail text, remedy text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF outbox._allowed_destinations(outbox._entitled(caller, 'check'), '{check}') IS NULL THEN
        RETURN QUERY SELECT * FROM outbox._problems();
    ELSE
        RETURN QUERY
        SELECT found.problem, 'not shown to a role that is confined',
               'Ask the outbox''s owner to check.'
        FROM outbox._problems() AS found;
    END IF;
END $$;

CREATE FUNCTION outbox.check() RETURNS TABLE (problem text, detail text, remedy text)
LANGUAGE sql STABLE AS $$
SELECT * FROM outbox._check_as(current_user)
$$;
COMMENT ON FUNCTION outbox.check IS
    'Lists what is wrong with the stored outbox; nothing if all is well.';
