CREATE FUNCTION outbox._reopen_as(
    caller outbox._caller, ids bigint[], reason text, restart_wait boolean, force boolean,
    actor text
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[];
    locked bigint[];
    expired bigint[];
    reopened bigint[];
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._allowed_ids(caller, 'reopen', ids);
    -- A twin is an open or done entry with the same destination and idempotency key as a blocked
    -- entry. Reopening an entry can make it a twin. So calls take turns, and each sees the entries
    -- that the previous call has reopened.
    PERFORM outbox._take_operators_turn(own);
    locked := outbox._lock_blocked(own);
    expired := ARRAY(SELECT id FROM outbox._message
                     WHERE id = ANY (locked) AND outbox._has_expired(expires_at));
    locked := ARRAY(SELECT unnest(locked) EXCEPT SELECT unnest(expired));
    -- If several of the entries share an idempotency key, only the oldest is reopened. That entry
    -- becomes the twin of the others.
    reopened := CASE WHEN force THEN locked ELSE ARRAY(
        SELECT min(id) FROM outbox.blocked WHERE id = ANY (locked) AND twin_id IS NULL
        GROUP BY destination, idempotency_key, CASE WHEN idempotency_key IS NULL THEN id END) END;

    -- This may wait for an application, so it comes before any lane is locked.
    INSERT INTO outbox._held_sequence (digest, entry_id)
    SELECT outbox._sequence_digest(destination_id, topic, key, sequence_no), id
    FROM outbox._message m
    WHERE id = ANY (reopened) AND sequence_no IS NOT NULL
      AND NOT EXISTS (SELECT FROM outbox._copy WHERE id = m.id)
    ON CONFLICT DO NOTHING;
    PERFORM outbox._lock_lanes(destination_id, array_agg(lane)) FROM outbox._state
    WHERE id = ANY (reopened) GROUP BY destination_id ORDER BY destination_id;
    PERFORM outbox._stop_holding(reopened);
    UPDATE outbox._state
    SET status = 'open', attempts = 0, expiries = 0, max_batch = NULL, unanswered = false,
        postponements = 0,
        first_postponed_at = CASE WHEN restart_wait IS NOT TRUE THEN first_postponed_at END,
        blocked_at = NULL, blocked_cause = NULL, unreported = false
    WHERE id = ANY (reopened);
    PERFORM outbox._make_due(reopened);
    PERFORM outbox._write_audit('reopen', reason, actor, reopened);

    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(reopened)) THEN 'reopened'
                    WHEN id IN (SELECT unnest(expired)) THEN 'expired'
                    WHEN id IN (SELECT unnest(locked)) THEN 'has_twin' ELSE 'not_blocked' END
    FROM outbox._each(ids) ORDER BY place;
END $$;

CREATE FUNCTION outbox.reopen(
    ids bigint[], reason text, restart_wait boolean DEFAULT false, force boolean DEFAULT false,
    actor text DEFAULT NULL
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._reopen_as(current_user, ids, reason, restart_wait, force, actor)
$$;
COMMENT ON FUNCTION outbox.reopen IS
    'Makes blocked entries open and due, each in its original place within its key.';
