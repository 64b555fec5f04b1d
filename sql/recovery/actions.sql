-- Checks the arguments that every action on entries has.
CREATE FUNCTION outbox._check_action(ids bigint[], reason text, actor text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._begin_writing(), outbox._require('ids', ids),
            outbox._require_text('reason', reason, 4096), outbox._check_size('actor', actor, 1024);
    LOCK outbox._audit IN ROW EXCLUSIVE MODE;
END $$;

-- Until the commit, for the destinations of these entries.
CREATE FUNCTION outbox._take_operators_turn(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('outbox._state'::regclass::oid::int, destination_id)
    FROM (SELECT DISTINCT destination_id
          FROM outbox._message WHERE id = ANY (entry_ids) ORDER BY 1) named;
END $$;

-- Puts open entries that are in no queue back into their lanes, due now or at their not_before.
CREATE FUNCTION outbox._make_due(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE outbox._state s
    SET next_attempt_at = greatest(clock_timestamp(),
                                   (SELECT not_before FROM outbox._message m WHERE m.id = s.id)),
        scheduled_at = clock_timestamp()
    WHERE id = ANY (entry_ids);
    -- A lane learns its due time as an entry is parked.
    PERFORM outbox._park(destination_id, array_agg(lane), array_agg(id))
    FROM outbox._state WHERE id = ANY (entry_ids) GROUP BY destination_id;
END $$;
