-- A condition of the caller's may run before the one below, so what people wrote is masked as well.
CREATE VIEW outbox.audit AS
SELECT at, role, CASE WHEN is_shown THEN actor END AS actor, action, entry_id,
       CASE WHEN is_shown THEN reason END AS reason, destination, id,
       CASE WHEN action <> 'configure' OR NOT is_shown THEN action
            WHEN reason LIKE '%{"paused": true}' THEN 'pause'
            WHEN reason LIKE '%{"paused": false}' THEN 'resume' ELSE action END AS command
FROM outbox._audit, LATERAL (
    SELECT (SELECT outbox._reach(current_user, '{audit}') IS NULL)
           OR destination = ANY ((SELECT outbox._reach(current_user, '{audit}'))::text[])
           AS is_shown) reach
WHERE is_shown;
COMMENT ON VIEW outbox.audit IS 'What operators did: a row for each changed entry or destination.';
