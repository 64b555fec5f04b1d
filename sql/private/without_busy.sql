-- Locks those of the lanes that nobody else has, and leaves the entries of the others out of a
-- lease.
CREATE FUNCTION outbox._without_busy(held outbox._lease, wanted_lanes bigint[])
RETURNS outbox._lease
LANGUAGE plpgsql AS $$
DECLARE
    busy bigint[] := '{}';
BEGIN
    -- Another claim has taken it over.
    IF held.lease_id IS NULL THEN
        RETURN held;
    END IF;
    BEGIN
        busy := outbox._try_lock_lanes(held.destination_id, wanted_lanes);
    EXCEPTION WHEN undefined_function THEN
        -- This connection still has the library of 0.1.0, which can only wait.
        PERFORM outbox._lock_lanes(held.destination_id, wanted_lanes);
    END;
    IF busy <> '{}' THEN
        SELECT coalesce(array_agg(id ORDER BY id), '{}'),
               coalesce(array_agg(lane ORDER BY id), '{}')
        INTO held.ids, held.lanes
        FROM unnest(held.ids, held.lanes) AS entry (id, lane)
        WHERE lane NOT IN (SELECT unnest(busy));
    END IF;
    RETURN held;
END $$;
