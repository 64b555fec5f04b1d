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
