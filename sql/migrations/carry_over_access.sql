-- Before 0.3.0, access also came through four roles, through the database's owner, and through any
-- grant. Whoever had it keeps it, as a listed allow where that gives no more than they had.
DO $$
DECLARE
    installed CONSTANT oid[] := current_setting('outbox.installed_objects');
    former record;
    statement text;
BEGIN
    -- Version 0.2.0 found a renamed role by its oid alone.
    UPDATE outbox._permission SET cluster_id = (pg_control_system()).system_identifier
    WHERE to_regrole(quote_ident(role)) IS NULL
      AND role_oid IN (SELECT grantee FROM outbox._unlisted_grants);
    PERFORM outbox._repair_rights();
    UPDATE outbox._hash SET installed_at = '-infinity';

    -- An administrator may have taken rights from one of the four. It then counts as made by hand.
    FOR former IN
        SELECT r.rolname AS role, access, objects
        FROM outbox._rights() JOIN pg_roles r ON r.rolname = 'outbox_' || access
        WHERE access NOT IN ('owner', 'public') AND NOT EXISTS (
            SELECT FROM outbox._objects o
            WHERE (o.kind = 'SCHEMA' OR (o.name = ANY (objects) AND o.oid = ANY (installed)))
              AND r.oid NOT IN (SELECT grantee FROM aclexplode(o.acl)))
    LOOP
        PERFORM outbox.allow(role, access)
        FROM outbox._former_holders() WHERE through = former.role;
        PERFORM outbox._revoke_unlisted(former.role, former.objects);
    END LOOP;

    IF 'pg_database_owner' IN (SELECT role FROM outbox._unlisted_grants) THEN
        PERFORM outbox.allow(pg_get_userbyid(datdba), access)
        FROM pg_database, unnest('{writer, worker, operator}'::text[]) AS access
        WHERE datname = current_database() AND NOT pg_has_role(datdba, current_user, 'USAGE');
        PERFORM outbox._revoke_unlisted('pg_database_owner', objects) FROM outbox._rights();
    END IF;

    -- Grants that were made by hand give no more than they name, so they cannot be listed as an
    -- allow. They go on working, and outbox.check() reports them.
    FOR statement IN
        SELECT DISTINCT
               format('GRANT EXECUTE ON FUNCTION outbox._everywhere_%s TO %I', access, role)
        FROM outbox._unlisted_grants, outbox._least_access(name) AS access
        WHERE name <> 'version' AND grantee NOT IN (
            SELECT holder FROM outbox._allowed WHERE destination <> '' AND holder IS NOT NULL)
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
