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
