CREATE VIEW outbox._allowed AS
SELECT CASE WHEN holder IS NULL THEN role ELSE pg_get_userbyid(holder)::text COLLATE "default" END
           AS role,
       access, destination, holder, role AS stored_name
FROM outbox._permission, outbox._holder(role, role_oid, cluster_id) AS holder;
COMMENT ON VIEW outbox._allowed IS
    'Private. What allow has given, under the names that roles have now.';

CREATE VIEW outbox.permissions WITH (security_barrier) AS
SELECT role, access, nullif(destination, '') COLLATE "default" AS destination
FROM outbox._allowed, outbox._allowed_destinations(current_user, '{permissions}') AS allowed
WHERE allowed IS NULL OR destination = ANY (allowed);
COMMENT ON VIEW outbox.permissions IS 'What outbox.allow has given to whom.';
