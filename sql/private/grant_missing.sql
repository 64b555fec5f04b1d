-- Grants what allow has promised, and all that the outbox gives on these objects. Says whether
-- anything was missing.
CREATE FUNCTION outbox._grant_missing(objects oid[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON %s %s TO %I', privilege, kind, identity, role)
        FROM outbox._grants WHERE NOT is_granted AND (is_allowed OR oid = ANY (objects))
        GROUP BY role, privilege, kind, identity ORDER BY role
    LOOP
        EXECUTE statement;
    END LOOP;
    RETURN FOUND;
END $$;
