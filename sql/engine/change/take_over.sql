-- What a fresh extension needs of outbox_former besides the rows.
DO $$
DECLARE
    statement text;
BEGIN
    PERFORM setval(new.oid, pg_sequence_last_value(former.oid))
    FROM pg_class new JOIN pg_class former USING (relname, relkind)
    WHERE new.relnamespace = 'outbox'::regnamespace AND relkind = 'S'
      AND former.relnamespace = 'outbox_former'::regnamespace;

    -- Its owner, and the database's, could use all of it.
    INSERT INTO outbox._permission (role, access)
    SELECT rolname, access FROM pg_roles, outbox._rights()
    WHERE access NOT IN ('owner', 'public') AND NOT rolsuper AND oid IN (
        SELECT nspowner FROM pg_namespace WHERE nspname = 'outbox_former'
        UNION SELECT datdba FROM pg_database WHERE datname = current_database())
    ON CONFLICT DO NOTHING;
    PERFORM outbox._repair_rights();

    -- Rights that were granted by hand, on the public interface only.
    FOR statement IN
        SELECT format('GRANT %s ON %s %s TO %s', o.privilege, o.kind, o.identity,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (SELECT proname, proacl FROM pg_proc WHERE pronamespace = 'outbox_former'::regnamespace
              UNION ALL
              SELECT relname, relacl FROM pg_class
              WHERE relnamespace = 'outbox_former'::regnamespace
              UNION ALL
              SELECT 'outbox', nspacl FROM pg_namespace WHERE nspname = 'outbox_former'
             ) former (name, acl)
        JOIN outbox._objects o USING (name), aclexplode(former.acl)
        WHERE (NOT name ^@ '_' OR name ^@ '_everywhere_') AND privilege_type = o.privilege
          AND grantee <> 'pg_database_owner'::regrole
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
