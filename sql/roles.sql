DO $$
DECLARE
    missing text;
BEGIN
    FOR missing IN SELECT DISTINCT role FROM outbox._rights() WHERE to_regrole(role) IS NULL LOOP
        BEGIN
            EXECUTE format('CREATE ROLE %I NOLOGIN', missing);
        EXCEPTION WHEN duplicate_object OR unique_violation THEN
            NULL;  -- Another database is installing the extension at the same moment.
        END;
    END LOOP;
END $$;

GRANT USAGE ON SCHEMA outbox TO outbox_writer, outbox_worker, outbox_operator, outbox_monitor;

DO $$
DECLARE
    -- An upgrade sets this, and changes the rights of new objects only.
    installed oid[] := nullif(current_setting('outbox.installed_objects', true), '');
    object record;
    holder text;
BEGIN
    FOR object IN
        SELECT o.*
        FROM (SELECT 'FUNCTION', 'EXECUTE', oid, proname, oid::regprocedure::text,
                     coalesce(proacl, acldefault('f', proowner)), proowner
              FROM pg_proc
              UNION ALL
              SELECT 'TABLE', 'SELECT', oid, relname, oid::regclass::text, relacl, relowner
              FROM pg_class) o (kind, privilege, oid, name, identity, acl, owner)
        JOIN pg_depend d ON d.objid = o.oid AND d.deptype = 'e'
        JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'outbox'
        WHERE o.oid <> ALL (coalesce(installed, '{}'))
    LOOP
        -- PUBLIC's right to execute goes, and so does what ALTER DEFAULT PRIVILEGES has handed out.
        FOR holder IN
            SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
            FROM aclexplode(object.acl) WHERE grantee <> object.owner
        LOOP
            EXECUTE format('REVOKE ALL ON %s %s FROM %s', object.kind, object.identity, holder);
        END LOOP;
        FOR holder IN SELECT role FROM outbox._rights() WHERE object.name = ANY (objects) LOOP
            EXECUTE format('GRANT %s ON %s %s TO %I',
                           object.privilege, object.kind, object.identity, holder);
        END LOOP;
    END LOOP;
END $$;
