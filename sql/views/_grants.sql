CREATE VIEW outbox._grants AS
SELECT holder.role, holder.access, holder.is_allowed, o.kind, o.privilege, o.oid, o.identity,
       r.oid = o.owner OR EXISTS (
           SELECT FROM aclexplode(o.acl) WHERE grantee = r.oid AND privilege_type = o.privilege
       ) AS is_granted
FROM (SELECT 'outbox_' || access, access, false FROM outbox._rights()
      WHERE access NOT IN ('owner', 'public')
      UNION
      SELECT role, access, true FROM outbox._permission
      UNION ALL
      SELECT 'pg_database_owner', access, engine = 'sql' FROM outbox._rights(), outbox.version()
      WHERE access = 'owner' OR (engine = 'sql' AND access <> 'public')
      UNION ALL
      VALUES ('public', 'public', true)) holder (role, access, is_allowed)
JOIN (SELECT oid, rolname FROM pg_roles UNION ALL VALUES (0::oid, 'public'::name)) r
    ON r.rolname = holder.role
JOIN outbox._rights() rights USING (access)
JOIN outbox._objects o ON o.name = ANY (rights.objects) OR (o.kind = 'SCHEMA' AND r.oid <> 0);
COMMENT ON VIEW outbox._grants IS
    'Private. The rights that the outbox gives. An administrator may revoke those not "allowed".';
