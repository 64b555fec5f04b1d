-- Before 0.3.0, the roles outbox_writer, outbox_worker, outbox_operator and outbox_monitor gave
-- access in every database of the cluster. These are the roles that had it through one of them.
--
-- Such a role counts itself only if somebody acts as it. Otherwise its later members would get
-- access to this database too.
CREATE FUNCTION outbox._former_holders() RETURNS TABLE (role name, access text, through name)
LANGUAGE sql STABLE AS $$
SELECT DISTINCT holder.rolname, access, former.rolname
FROM outbox._rights()
JOIN pg_roles former ON former.rolname = 'outbox_' || access AND access NOT IN ('owner', 'public')
LEFT JOIN pg_auth_members m ON m.roleid = former.oid
JOIN pg_roles holder ON CASE
    WHEN holder.oid <> former.oid
    THEN holder.oid = m.member AND pg_has_role(holder.oid, former.oid, 'USAGE')
    ELSE former.rolcanlogin OR EXISTS (SELECT FROM pg_proc WHERE proowner = former.oid)
         -- A member that does not inherit uses SET ROLE, unless it only administers the role.
         OR (NOT m.admin_option AND NOT pg_has_role(m.member, former.oid, 'USAGE')) END
WHERE NOT holder.rolsuper
$$;
