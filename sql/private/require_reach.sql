-- Refuses a destination that the role, or else the session's, may not use this function for. A NULL
-- destination asks for all of them.
CREATE FUNCTION outbox._require_reach(used name, destination text, caller name DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role name := coalesce(caller, outbox._session_role());
    allowed text[] := outbox._allowed_destinations(role, ARRAY[used]);
BEGIN
    IF allowed IS NOT NULL AND (destination = ANY (allowed)) IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'role "%s" may not use outbox.%s for %s; the outbox''s owner can change that with '
            'outbox.allow', role, used,
            coalesce('destination "' || left(destination, 80) || '"', 'all destinations'));
    END IF;
END $$;
