CREATE VIEW outbox.permissions AS
SELECT role, access, NULL::text AS destination FROM outbox._permission;
COMMENT ON VIEW outbox.permissions IS 'What outbox.allow has given to whom.';
