-- For entries that have a _state and are out of the queue.
CREATE FUNCTION outbox._mark_discarded(discarded bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._free_keys(discarded);
    UPDATE outbox._state SET status = 'discarded', next_attempt_at = NULL, unreported = false
    WHERE id = ANY (discarded);
    PERFORM outbox._write_receipts(destination_id, array_agg(id))
    FROM outbox._state WHERE id = ANY (discarded) GROUP BY destination_id;
END $$;
