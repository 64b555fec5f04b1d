-- Before version 0.3.0, the roles outbox_writer, outbox_worker, outbox_operator and outbox_monitor
-- gave access in every database of the cluster. Returns the roles that had access through one of
-- those four.
--
-- One of the four is itself returned only if somebody acts as that role: by logging in, through a
-- function that it owns, or with SET ROLE. Returning it in other cases would give its future
-- members access to this database too.
CREATE FUNCTION outbox._former_holders() RETURNS TABLE (role name, access text, through name)
LANGUAGE sql STABLE AS $$
SELECT DISTINCT holder.rolname, access, former.rolname
FROM outbox._rights()
JOIN pg_roles former ON former.rolname = 'outbox_' || access
                    AND access IN ('writer', 'worker', 'operator', 'monitor')
LEFT JOIN pg_auth_members m ON m.roleid = former.oid
JOIN pg_roles holder ON CASE
    WHEN holder.oid <> former.oid
    THEN holder.oid = m.member AND pg_has_role(holder.oid, former.oid, 'USAGE')
    ELSE former.rolcanlogin OR EXISTS (SELECT FROM pg_proc WHERE proowner = former.oid)
         -- A member that does not inherit uses SET ROLE, unless it only administers the role.
         OR (NOT m.admin_option AND NOT pg_has_role(m.member, former.oid, 'USAGE')) END
WHERE NOT holder.rolsuper
$$;

-- The part of _problems for those roles.
--
-- A dump of the extension from before 0.3.0 lacks the grants to the four roles of _former_holders,
-- because pg_dump omits the grants that an installation makes.
CREATE FUNCTION outbox._problems_of_former_roles()
RETURNS TABLE (problem text, detail text, remedy text) LANGUAGE sql STABLE AS $$
SELECT 'access not restored',
       format('%s had access through %s, and this is a dump from before 0.3.0', role, through),
       format('To give it back, run SELECT outbox.allow(%1$L, %2$L). '
              'To do without, run SELECT outbox.disallow(%1$L, %2$L).', role, access)
FROM outbox._former_holders() former
WHERE (EXISTS (SELECT FROM outbox._hash WHERE installed_at IS NULL)
       -- A dump of 0.1.0 has no row in _hash. It shows as entries older than the installation.
       OR (SELECT created_at FROM outbox._message ORDER BY id LIMIT 1)
          < (SELECT min(installed_at) FROM outbox._hash))
  AND NOT has_function_privilege(role, format('outbox._everywhere_%s()', access), 'EXECUTE')
  AND NOT EXISTS (SELECT FROM outbox._audit
                  WHERE action IN ('allow', 'disallow')
                    AND reason = format('%s as %s', former.role, former.access))
$$;
