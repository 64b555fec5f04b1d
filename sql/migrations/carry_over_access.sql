-- Before version 0.3.0, a role could also get access through the four roles of _former_holders, by
-- owning the database, or through any grant. This step of an upgrade keeps such access. The access
-- is recorded with outbox.allow wherever that gives the role no more than it had.
DO $$
DECLARE
    installed CONSTANT oid[] := current_setting('outbox.installed_objects');
    former record;
    by_hand record;
    confined name;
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
    FOR by_hand IN
        SELECT role, grantee, access, array_agg(name) AS granted
        FROM outbox._unlisted_grants, outbox._least_access(name) AS access
        WHERE name <> 'version' GROUP BY role, grantee, access
    LOOP
        -- The marker is inherited, and counts for every object of its access. So it must not reach a
        -- role that is confined for one of those objects which the grant does not name.
        confined := (
            SELECT min(member.rolname)
            FROM outbox._allowed allowed JOIN outbox._rights() theirs USING (access),
                 outbox._rights() marked, pg_roles member
            WHERE allowed.destination <> '' AND marked.access = by_hand.access
              AND theirs.objects && ARRAY(SELECT unnest(marked.objects)
                                          EXCEPT SELECT unnest(by_hand.granted || '{version}'))
              AND NOT member.rolsuper AND pg_has_role(member.oid, allowed.holder, 'USAGE')
              AND (by_hand.grantee = 0 OR pg_has_role(member.oid, by_hand.grantee, 'USAGE')));
        IF confined IS NULL THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION outbox._everywhere_%s TO %I',
                           by_hand.access, by_hand.role);
        ELSE
            RAISE WARNING 'the grant of % to % no longer gives access by itself, since % would '
                          'then not be confined; use outbox.allow',
                          array_to_string(by_hand.granted, ', '), by_hand.role, confined;
        END IF;
    END LOOP;
END $$;
