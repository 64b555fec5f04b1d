-- During a change to the native engine, the SQL engine's schema is named outbox_former. Once its
-- rows are copied, this script carries the sequences' positions and the rights over to the
-- extension.
DO $$
DECLARE
    statement text;
BEGIN
    PERFORM setval(new.oid, pg_sequence_last_value(former.oid))
    FROM pg_class new JOIN pg_class former USING (relname, relkind)
    WHERE new.relnamespace = 'outbox'::regnamespace AND relkind = 'S'
      AND former.relnamespace = 'outbox_former'::regnamespace;

    -- The SQL engine's owner could use everything, and must keep that access. If the role owns the
    -- database, it has the access already through pg_database_owner.
    PERFORM outbox.allow(pg_get_userbyid(nspowner), access)
    FROM pg_namespace, unnest('{writer, worker, operator, endpoints}'::text[]) AS access
    WHERE nspname = 'outbox_former' AND NOT pg_has_role(nspowner, 'pg_database_owner', 'USAGE');
    PERFORM outbox._repair_rights();

    -- Copy the grants that were made by hand, for the public interface only.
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
          AND grantee NOT IN ('pg_database_owner'::regrole,
                              (SELECT nspowner FROM pg_namespace WHERE nspname = 'outbox_former'))
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
