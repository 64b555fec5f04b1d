-- The filter must run before any condition of the caller's, whose error could print a hidden row.
-- The planner runs the cheapest condition first, and it takes a subscript to cost nothing.
CREATE VIEW outbox.audit AS
SELECT at, role, actor, action, entry_id, reason, destination, id,
       CASE WHEN action <> 'configure' THEN action
            WHEN reason LIKE '%{"paused": true}' THEN 'pause'
            WHEN reason LIKE '%{"paused": false}' THEN 'resume' ELSE action END AS command
FROM outbox._audit
WHERE (SELECT outbox._allowed_destinations(current_user, '{audit}') IS NULL)
   OR (SELECT jsonb_object_agg(name, true)
       FROM unnest(outbox._allowed_destinations(current_user, '{audit}')) AS name)[destination] IS NOT NULL;
COMMENT ON VIEW outbox.audit IS 'What operators did: a row for each changed entry or destination.';
