CREATE VIEW outbox._grants AS
SELECT DISTINCT holder.role, holder.oid AS grantee, holder.access,
       o.kind, o.privilege, o.oid, o.name, o.identity,
       holder.oid = o.owner OR EXISTS (
           SELECT FROM aclexplode(o.acl) WHERE grantee = holder.oid AND privilege_type = o.privilege
       ) AS is_granted
FROM (SELECT role, holder, access, destination = '' FROM outbox._allowed WHERE holder IS NOT NULL
      UNION
      -- Where a superuser owns the outbox, the database's owner stands in for it.
      SELECT 'pg_database_owner', to_regrole('pg_database_owner')::oid, access, true
      FROM outbox._rights(), pg_namespace JOIN pg_roles r ON r.oid = nspowner
      WHERE access <> 'public' AND nspname = 'outbox' AND rolsuper
      UNION
      VALUES ('public', 0::oid, 'public', true)) holder (role, oid, access, is_everywhere)
JOIN outbox._rights() rights USING (access)
JOIN outbox._objects o ON o.name = ANY (rights.objects) OR (o.kind = 'SCHEMA' AND holder.oid <> 0)
WHERE holder.is_everywhere OR NOT o.name ^@ '_everywhere_';
COMMENT ON VIEW outbox._grants IS 'Private. The rights that the outbox gives.';
