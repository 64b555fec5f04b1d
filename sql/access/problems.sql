-- The part of _problems for roles and their rights.
CREATE FUNCTION outbox._problems_of_rights() RETURNS TABLE (problem text, detail text, remedy text)
LANGUAGE sql STABLE AS $$
SELECT 'rights lost',
       'the rights on functions and views are missing, as after a restore with --no-acl',
       'Run outbox.repair().'
WHERE EXISTS (TABLE outbox._stripped)
UNION ALL
SELECT 'rights lost',
       format('%s lacks some of the access %s', role, string_agg(DISTINCT access, ', ')),
       'Run outbox.repair().'
FROM outbox._grants WHERE NOT is_granted AND NOT EXISTS (TABLE outbox._stripped) GROUP BY role
UNION ALL
SELECT 'role missing', format('%s was allowed as %s, but does not exist', role, access),
       format('Create it and run outbox.repair(), or run outbox.disallow(%L, %L%s).', role, access,
              ', ' || quote_literal(nullif(destination, '')))
FROM outbox._allowed WHERE holder IS NULL
UNION ALL
SELECT DISTINCT 'role renamed',
       format('%s is now %s, but a dump would have the former name', stored_name, role),
       'Run outbox.repair().'
FROM outbox._allowed WHERE role <> stored_name
UNION ALL
-- The outbox's functions run as their owner, and could call an overload that another role has
-- created in the schema.
SELECT 'others may create in the schema',
       format('%s could make the outbox''s owner run its code', role),
       format('Run REVOKE CREATE ON SCHEMA outbox FROM %s.', role)
FROM pg_namespace, aclexplode(nspacl),
LATERAL (SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role) named
WHERE nspname = 'outbox' AND privilege_type = 'CREATE' AND grantee <> nspowner
UNION ALL
-- By default, a role creates its tables in the schema of its own name if it may.
SELECT 'role named like the schema',
       'the role outbox creates its tables in the schema outbox, where they hide its own',
       'Run ALTER ROLE outbox SET search_path = public.'
FROM pg_roles r
WHERE rolname = 'outbox' AND has_schema_privilege(r.oid, 'outbox', 'CREATE')
  AND NOT EXISTS (
      SELECT FROM pg_db_role_setting LEFT JOIN pg_database d ON d.oid = setdatabase,
                  unnest(setconfig) AS setting
      WHERE setrole IN (0, r.oid) AND (setdatabase = 0 OR datname = current_database())
        AND setting ^@ 'search_path=' AND strpos(setting, '$user') = 0)
UNION ALL
-- Grants on views alone are usual for a role that makes backups.
SELECT 'rights not listed',
       format('%s has grants that outbox.permissions does not list, as after a restore of the '
              'schema alone', role),
       coalesce('To keep its access, run SELECT '
                || string_agg(DISTINCT format('outbox.allow(%L, %L)', role, access), ', ')
                   FILTER (WHERE name = '_everywhere_' || access) || '. ',
                'They give it nothing, until you allow it its destinations again. ')
       || format('To remove them, run SELECT %s.',
                 string_agg(DISTINCT format('outbox.disallow(%L, %L)', role, access), ', '))
FROM outbox._unlisted_grants, outbox._least_access(name) AS access
WHERE kind = 'FUNCTION' AND NOT EXISTS (TABLE outbox._stripped) GROUP BY role
UNION ALL
SELECT * FROM outbox._problems_of_former_roles()
$$;
