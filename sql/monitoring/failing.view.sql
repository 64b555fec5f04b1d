CREATE VIEW outbox.failing AS
SELECT s.id, d.name AS destination, s.status, s.blocked_cause, s.blocked_at, s.last_failure,
       -- For a failure that version 0.1.0 recorded, _state lacks the columns that _note_failure
       -- sets. The values then come from _message.
       coalesce(s.failed_topic, (SELECT topic FROM outbox._message WHERE id = s.id)) AS topic,
       CASE WHEN s.failed_topic IS NOT NULL THEN s.failed_type
            ELSE (SELECT type FROM outbox._message WHERE id = s.id) END AS type,
       coalesce(s.enqueued_at, (SELECT created_at FROM outbox._message WHERE id = s.id))
           AS created_at,
       left(coalesce(s.blocked_cause, 'retrying'), 1) || coalesce(s.failure_hash, (
           SELECT outbox._failure_hash(s.destination_id, topic, coalesce(s.last_failure, ''))
           FROM outbox._message WHERE id = s.id)) AS failure_group
FROM outbox._state s
JOIN outbox._settings d ON d.id = s.destination_id
WHERE s.status IN ('open', 'blocked') AND (s.status = 'blocked' OR s.last_failure IS NOT NULL)
  AND (SELECT outbox._hidden_destinations(current_user, '{failing}'))[s.destination_id] IS NOT TRUE
  AND (SELECT outbox._hidden_destinations(current_user, '{failing}'))[d.id] IS NOT TRUE;
COMMENT ON VIEW outbox.failing IS
    'The entries that are blocked or retrying. A group has those whose failure_group it begins.';

CREATE VIEW outbox.failures AS SELECT * FROM outbox.failures_of();
COMMENT ON VIEW outbox.failures IS 'The blocked and the retrying entries, grouped by failure.';
