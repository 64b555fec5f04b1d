-- Grants what the outbox gives and a role lacks. Says whether anything was missing.
CREATE FUNCTION outbox._grant_missing() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON %s %s TO %I', privilege, kind, identity, role)
        FROM outbox._grants WHERE NOT is_granted
        GROUP BY role, privilege, kind, identity ORDER BY role
    LOOP
        EXECUTE statement;
    END LOOP;
    RETURN FOUND;
END $$;
