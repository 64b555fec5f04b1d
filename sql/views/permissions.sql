CREATE VIEW outbox.permissions WITH (security_barrier) AS
SELECT role, access, nullif(destination, '') COLLATE "default" AS destination
FROM outbox._allowed, outbox._allowed_destinations(current_user, '{permissions}') AS allowed
WHERE allowed IS NULL OR destination = ANY (allowed);
COMMENT ON VIEW outbox.permissions IS 'What outbox.allow has given to whom.';
