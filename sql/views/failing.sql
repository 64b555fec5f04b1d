CREATE VIEW outbox.failing AS
SELECT s.id, d.name AS destination, s.status, s.blocked_cause, s.blocked_at, s.last_failure,
       -- Each is looked up only if it is used.
       (SELECT topic FROM outbox._message WHERE id = s.id) AS topic,
       (SELECT type FROM outbox._message WHERE id = s.id) AS type,
       (SELECT created_at FROM outbox._message WHERE id = s.id) AS created_at,
       left(coalesce(s.blocked_cause, 'retrying'), 1) || coalesce(s.failure_hash, (
           SELECT outbox._failure_hash(s.destination_id, topic, coalesce(s.last_failure, ''))
           FROM outbox._message WHERE id = s.id)) AS failure_group
FROM outbox._state s
JOIN outbox._settings d ON d.id = s.destination_id
WHERE s.status IN ('open', 'blocked') AND (s.status = 'blocked' OR s.last_failure IS NOT NULL)
  AND (SELECT outbox._hidden(current_user, '{failing}'))[s.destination_id] IS NOT TRUE
  AND (SELECT outbox._hidden(current_user, '{failing}'))[d.id] IS NOT TRUE;
COMMENT ON VIEW outbox.failing IS
    'The entries that are blocked or retrying. A group has those whose failure_group it begins.';
