-- The destinations for which a role may use any of these functions or views.
-- NULL is all of them. A role that has none is refused, so a grant that nothing explains gives
-- nothing.
CREATE FUNCTION outbox._allowed_destinations(caller name, used name[]) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kinds text[];
    allowed text[];
BEGIN
    -- Here current_user is the outbox's owner.
    IF pg_has_role(caller, current_user, 'USAGE') THEN
        RETURN NULL;
    END IF;
    kinds := ARRAY(SELECT access FROM outbox._rights()
                   WHERE objects && used AND access NOT IN ('owner', 'public'));
    IF EXISTS (SELECT FROM unnest(kinds) AS access
               WHERE has_function_privilege(caller, format('outbox._everywhere_%s()', access),
                                            'EXECUTE')) THEN
        RETURN NULL;
    END IF;
    -- Such a role can read the tables behind the view anyway.
    IF pg_has_role(caller, 'pg_read_all_data', 'USAGE')
       AND to_regclass('outbox.' || quote_ident(used[1])) IS NOT NULL THEN
        RETURN NULL;
    END IF;
    allowed := ARRAY(SELECT destination FROM outbox._allowed
                   WHERE access = ANY (kinds) AND pg_has_role(caller, holder, 'USAGE'));
    IF allowed = '{}' THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'role "%s" has no access to outbox.%s; the outbox''s owner can give it with '
            'outbox.allow', caller, used[1]);
    END IF;
    RETURN CASE WHEN '' <> ALL (allowed) THEN allowed END;
END $$;
