-- Cuts a lease down to one step of a takeover, and locks the lanes of that step. These are the last
-- entries of their keys, so nothing in the lease follows them. Empty if every key is busy.
CREATE FUNCTION outbox._last_free(held outbox._lease) RETURNS outbox._lease LANGUAGE plpgsql AS $$
DECLARE
    -- So that a step fits any usual statement_timeout.
    most CONSTANT int := 5000;
    step outbox._lease := held;
    tried bigint[];
BEGIN
    LOOP
        tried := held.lanes[cardinality(held.lanes) - most + 1:];
        step.ids := held.ids[cardinality(held.ids) - most + 1:];
        step.lanes := tried;
        step := outbox._without_busy(step, tried);
        IF step.ids <> '{}' OR cardinality(held.ids) <= most THEN
            RETURN step;
        END IF;
        SELECT coalesce(array_agg(id ORDER BY id), '{}'),
               coalesce(array_agg(lane ORDER BY id), '{}')
        INTO held.ids, held.lanes
        FROM unnest(held.ids, held.lanes) AS entry (id, lane)
        WHERE lane NOT IN (SELECT unnest(tried));
    END LOOP;
END $$;
