-- Before version 0.3.0, a role could also get access through the four roles of _former_holders, by
-- owning the database, or through any grant. This step of an upgrade keeps such access. The access
-- is recorded with outbox.allow wherever that gives the role no more than it had.
DO $$
DECLARE
    installed CONSTANT oid[] := current_setting('outbox.installed_objects');
    former record;
    statement text;
BEGIN
    -- Version 0.2.0 followed a renamed role by its oid alone, while _holder also needs cluster_id.
    UPDATE outbox._permission SET cluster_id = (pg_control_system()).system_identifier
    WHERE to_regrole(quote_ident(role)) IS NULL
      AND role_oid IN (SELECT grantee FROM outbox._unlisted_grants);
    PERFORM outbox._repair_rights();
    UPDATE outbox._hash SET installed_at = '-infinity';

    -- An administrator may have revoked rights from one of the four roles. outbox.allow would give
    -- those rights back, so such a role is skipped here. Its grants count as made by hand.
    FOR former IN
        SELECT r.rolname AS role, access, objects
        FROM outbox._rights() JOIN pg_roles r ON r.rolname = 'outbox_' || access
        WHERE access IN ('writer', 'worker', 'operator', 'monitor') AND NOT EXISTS (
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

    -- A grant made by hand covers only the objects that it names, and outbox.allow would give more.
    -- So the grantee gets only the _everywhere_ marker, which keeps the grant working.
    -- outbox.check() reports such grants.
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
