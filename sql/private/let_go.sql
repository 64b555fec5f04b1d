-- Stops blocked entries, which the caller has locked, from holding their keys.
CREATE FUNCTION outbox._stop_holding(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._unpark(destination_id, array_agg(lane), array_agg(id))
    FROM outbox._state WHERE id = ANY (entry_ids) AND holds GROUP BY destination_id;
    UPDATE outbox._state SET holds = false WHERE id = ANY (entry_ids) AND holds;
END $$;
