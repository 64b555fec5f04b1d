CREATE VIEW outbox.permissions WITH (security_barrier) AS
SELECT role, access, nullif(destination, '') COLLATE "default" AS destination
FROM outbox._allowed, outbox._reach(current_user, '{permissions}') AS reach
WHERE reach IS NULL OR destination = ANY (reach);
COMMENT ON VIEW outbox.permissions IS 'What outbox.allow has given to whom.';
