CREATE VIEW outbox._objects AS
SELECT o.kind, o.privilege, o.oid, o.name, o.identity, o.acl, o.owner
FROM (SELECT 'FUNCTION', 'EXECUTE', oid, proname, oid::regprocedure::text,
             coalesce(proacl, acldefault('f', proowner)), proowner, pronamespace
      FROM pg_proc
      UNION ALL
      SELECT 'TABLE', 'SELECT', oid, relname, oid::regclass::text, relacl, relowner, relnamespace
      FROM pg_class WHERE relkind IN ('r', 'v', 'S')
      UNION ALL
      SELECT 'SCHEMA', 'USAGE', oid, nspname, nspname::text, nspacl, nspowner, oid FROM pg_namespace
     ) o (kind, privilege, oid, name, identity, acl, owner, schema)
WHERE o.schema = 'outbox'::regnamespace
  AND (o.kind = 'SCHEMA' OR o.name ^@ '_'
       OR o.name IN (SELECT unnest(objects) FROM outbox._rights()));
COMMENT ON VIEW outbox._objects IS 'Private. The schema and what we have put into it, with rights.';

CREATE VIEW outbox._grants AS
SELECT DISTINCT holder.role, holder.oid AS grantee, holder.access,
       o.kind, o.privilege, o.oid, o.name, o.identity,
       holder.oid = o.owner OR EXISTS (
           SELECT FROM aclexplode(o.acl) WHERE grantee = holder.oid AND privilege_type = o.privilege
       ) AS is_granted
FROM (SELECT role, holder, access, destination = '' FROM outbox._allowed WHERE holder IS NOT NULL
      UNION
      -- If a superuser owns the outbox, the database's owner gets every kind of access.
      SELECT 'pg_database_owner', to_regrole('pg_database_owner')::oid, access, true
      FROM outbox._rights(), pg_namespace JOIN pg_roles r ON r.oid = nspowner
      WHERE access <> 'public' AND nspname = 'outbox' AND rolsuper
      UNION
      VALUES ('public', 0::oid, 'public', true)) holder (role, oid, access, is_everywhere)
JOIN outbox._rights() rights USING (access)
JOIN outbox._objects o ON o.name = ANY (rights.objects) OR (o.kind = 'SCHEMA' AND holder.oid <> 0)
WHERE holder.is_everywhere OR NOT o.name ^@ '_everywhere_';
COMMENT ON VIEW outbox._grants IS 'Private. The rights that the outbox gives.';

CREATE VIEW outbox._unlisted_grants AS
SELECT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee)::text END AS role, grantee,
       o.kind, o.privilege, o.name, o.identity
FROM (SELECT o.oid, held.grantee FROM outbox._objects o, aclexplode(o.acl) held
      WHERE held.privilege_type = o.privilege AND held.grantee <> o.owner
      EXCEPT
      SELECT oid, grantee FROM outbox._grants) unlisted
JOIN outbox._objects o USING (oid)
WHERE o.name IN (SELECT unnest(objects) FROM outbox._rights() WHERE access <> 'public');
COMMENT ON VIEW outbox._unlisted_grants IS
    'Private. Grants on the public functions and views that outbox.permissions does not explain.';

CREATE VIEW outbox._stripped AS
SELECT FROM outbox._objects
WHERE name = '_rights' AND has_function_privilege('public', oid, 'EXECUTE');
COMMENT ON VIEW outbox._stripped IS 'Private. Has rows if a restore has left out all rights.';
