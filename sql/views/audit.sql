CREATE VIEW outbox.audit AS
SELECT at, role, actor, action, entry_id, reason, destination, id FROM outbox._audit;
COMMENT ON VIEW outbox.audit IS 'What operators did: a row for each changed entry or destination.';
