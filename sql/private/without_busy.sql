-- Locks those of the lanes that nobody else has, and leaves the entries of the others out of a
-- lease.
CREATE FUNCTION outbox._without_busy_lanes(lease outbox._lease, wanted_lanes bigint[])
RETURNS outbox._lease
LANGUAGE plpgsql AS $$
DECLARE
    busy bigint[];
BEGIN
    -- Another claim has taken it over.
    IF lease.lease_id IS NULL THEN
        RETURN lease;
    END IF;
    busy := outbox._try_lock_lanes(lease.destination_id, wanted_lanes);
    IF busy <> '{}' THEN
        SELECT coalesce(array_agg(id ORDER BY id), '{}'),
               coalesce(array_agg(lane ORDER BY id), '{}')
        INTO lease.ids, lease.lanes
        FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
        WHERE lane NOT IN (SELECT unnest(busy));
    END IF;
    RETURN lease;
END $$;
