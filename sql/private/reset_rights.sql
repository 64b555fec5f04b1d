-- Gives objects the rights of a new installation, and no others.
CREATE FUNCTION outbox._reset_rights(objects oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    -- PUBLIC's right to execute goes, and so does what ALTER DEFAULT PRIVILEGES has handed out.
    FOR statement IN
        SELECT DISTINCT format('REVOKE ALL ON %s %s FROM %s', kind, identity,
                               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM outbox._objects, aclexplode(acl)
        WHERE oid = ANY (objects) AND grantee <> owner AND kind <> 'SCHEMA'
    LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM outbox._grant_missing();
END $$;
