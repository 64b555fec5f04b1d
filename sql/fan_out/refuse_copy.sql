-- Blocks a copy that this transaction has made. A blocked copy that holds its key must be parked,
-- which locks its lane. Two applications that locked lanes in different orders could deadlock. So
-- the copy is only noted in _refusal, and _park_at_commit locks all such lanes in a fixed order.
CREATE FUNCTION outbox._refuse_copy(
    for_destination int, entry_id bigint, entry_lane bigint, reason text
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(outbox._policy_lock(for_destination));
    PERFORM outbox._dequeue(for_destination, entry_id, entry_lane);
    IF outbox._mark_blocked(entry_id, 'permanent', reason) THEN
        INSERT INTO outbox._refusal VALUES (entry_id);
    END IF;
END $$;

-- The deferred trigger on _refusal. It parks the copies that _refuse_copy has blocked.
CREATE FUNCTION outbox._park_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    part record;
BEGIN
    FOR part IN
        WITH refused AS (DELETE FROM outbox._refusal RETURNING id)
        SELECT destination_id, array_agg(lane) AS lanes, array_agg(id) AS ids FROM outbox._state
        WHERE id = ANY (ARRAY(TABLE refused)) AND holds GROUP BY 1 ORDER BY 1
    LOOP
        -- A copy is parked already if this transaction has reopened it and blocked it again.
        -- Unparking first avoids parking the copy twice.
        PERFORM outbox._unpark(part.destination_id, part.lanes, part.ids);
        PERFORM outbox._park(part.destination_id, part.lanes, part.ids);
    END LOOP;
    RETURN NULL;
END $$;
