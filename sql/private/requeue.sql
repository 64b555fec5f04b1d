-- Parks those of the entries that are open or hold their key. None may be in the queue.
CREATE FUNCTION outbox._requeue(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    waiting bigint[] := ARRAY(
        SELECT id FROM outbox.entries LEFT JOIN outbox._state s USING (id)
        WHERE id = ANY (entry_ids) AND (entries.status = 'open' OR s.holds));
BEGIN
    -- A lane learns its due time from _state.
    INSERT INTO outbox._state (id, lane, destination_id, next_attempt_at)
    SELECT id, outbox._lane_of(id, key, not_before), destination_id, not_before FROM outbox._message
    WHERE id = ANY (waiting) AND not_before > clock_timestamp()
    ON CONFLICT DO NOTHING;
    PERFORM outbox._park(destination_id, array_agg(outbox._lane_of(id, key, not_before)),
                         array_agg(id))
    FROM outbox._message WHERE id = ANY (waiting) GROUP BY destination_id;
END $$;
