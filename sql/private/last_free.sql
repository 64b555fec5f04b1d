-- Cuts a lease down to one step of a takeover, and locks the lanes of that step. These are the last
-- entries of their keys, so nothing in the lease follows them. Empty if every key is busy.
CREATE FUNCTION outbox._takeover_step(lease outbox._lease) RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    -- So that a step fits any usual statement_timeout.
    most CONSTANT int := 5000;
    step outbox._lease := lease;
    tried bigint[];
BEGIN
    LOOP
        tried := lease.lanes[cardinality(lease.lanes) - most + 1:];
        step.ids := lease.ids[cardinality(lease.ids) - most + 1:];
        step.lanes := tried;
        step := outbox._without_busy_lanes(step, tried);
        IF step.ids <> '{}' OR cardinality(lease.ids) <= most THEN
            RETURN step;
        END IF;
        SELECT coalesce(array_agg(id ORDER BY id), '{}'),
               coalesce(array_agg(lane ORDER BY id), '{}')
        INTO lease.ids, lease.lanes
        FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
        WHERE lane NOT IN (SELECT unnest(tried));
    END LOOP;
END $$;
