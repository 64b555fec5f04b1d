-- Locks lanes until the transaction ends, in one order. One that has no row gets one, which is
-- deleted at once: others wait for an insert as long as its transaction is open.
CREATE FUNCTION outbox._lock_lane_rows(for_destination int, lanes bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    placeholders tid[];
BEGIN
    WITH inserted AS (
        INSERT INTO outbox._lane (lane, first_id, destination_id)
        SELECT DISTINCT lane, 0, for_destination FROM unnest(lanes) AS lane ORDER BY lane
        ON CONFLICT (destination_id, lane) DO UPDATE SET lane = excluded.lane WHERE false
        RETURNING ctid AS tid)
    SELECT array_agg(tid) INTO placeholders FROM inserted;
    IF placeholders IS NOT NULL THEN
        DELETE FROM outbox._lane WHERE ctid = ANY (placeholders);
    END IF;
END $$;
