-- Begins an operator's action on entries: checks the arguments that all actions share, and takes
-- the table locks.
CREATE FUNCTION outbox._check_action(ids bigint[], reason text, actor text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._begin_writing(), outbox._require('ids', ids),
            outbox._check_audit(reason, actor), outbox._require_text('reason', reason, NULL);
    LOCK outbox._audit IN ROW EXCLUSIVE MODE;
END $$;

-- Takes the operators' turn on the destinations of these entries, until the transaction ends. The
-- turn makes calls of reopen and unchanged on one destination run one at a time.
CREATE FUNCTION outbox._take_operators_turn(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('outbox._state'::regclass::oid::int, destination_id)
    FROM (SELECT DISTINCT destination_id
          FROM outbox._message WHERE id = ANY (entry_ids) ORDER BY 1) named;
END $$;

-- Parks open entries that are out of the queue. They become due at once, or at their not_before if
-- that is later.
CREATE FUNCTION outbox._make_due(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE outbox._state s
    SET next_attempt_at = greatest(clock_timestamp(),
                                   (SELECT not_before FROM outbox._message m WHERE m.id = s.id)),
        scheduled_at = clock_timestamp()
    WHERE id = ANY (entry_ids);
    -- _park reads a lane's due time from _state, so it must follow the update.
    PERFORM outbox._park(destination_id, array_agg(lane), array_agg(id))
    FROM outbox._state WHERE id = ANY (entry_ids) GROUP BY destination_id ORDER BY destination_id;
END $$;
