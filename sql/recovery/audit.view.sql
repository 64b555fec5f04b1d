-- The filter on destinations must run before any condition of the caller's, because an error in
-- that condition could print a hidden row. The planner runs the cheapest condition first, and it
-- takes a subscript to cost nothing. So the filter is written as a subscript.
CREATE VIEW outbox.audit AS
SELECT at, role, actor, action, entry_id, reason, destination, id,
       CASE WHEN action <> 'configure' THEN action
            WHEN reason LIKE '%{"paused": true}' THEN 'pause'
            WHEN reason LIKE '%{"paused": false}' THEN 'resume' ELSE action END AS command
FROM outbox._audit
WHERE (SELECT outbox._allowed_destinations(current_user, '{audit}') IS NULL)
   OR (SELECT jsonb_object_agg(name, true)
       FROM unnest(outbox._allowed_destinations(current_user, '{audit}')) AS name)[destination]
      IS NOT NULL;
COMMENT ON VIEW outbox.audit IS 'What operators did: a row for each changed entry or destination.';
