-- Returns the _lane rows of these lanes, each looked up by its whole primary key. With "lane =
-- ANY", a plan made while the table was empty would go through all of the destination's rows,
-- including the dead ones.
CREATE FUNCTION outbox._lane_rows(for_destination int, lanes bigint[])
RETURNS TABLE (tid tid, lane bigint, first_id bigint) LANGUAGE sql STABLE AS $$
SELECT l.* FROM (SELECT DISTINCT unnest(lanes) AS lane) wanted, LATERAL (
    SELECT ctid, lane, first_id FROM outbox._lane
    WHERE (destination_id, lane) = (for_destination, wanted.lane) OFFSET 0) l
$$;

-- Locks lanes until the transaction ends, in ascending order to avoid deadlocks.
--
-- A lane without a row has nothing to lock, so a placeholder row is inserted and deleted at once.
-- That works as a lock: another insert of the same lane waits until this transaction has ended.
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

-- The part of _try_lock_lanes for lanes that have no row. Returns the lanes that it could not lock.
--
-- INSERT has no SKIP LOCKED, so this tries all lanes together under a short lock_timeout. If that
-- fails, it splits them into up to 16 parts and tries each part in the same way.
CREATE FUNCTION outbox._try_lock_missing_lanes(for_destination int, lanes bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    own_timeout text := current_setting('lock_timeout');
    part_size int := ceil(cardinality(lanes) / 16.0);
BEGIN
    IF lanes <> '{}' THEN
        SET LOCAL lock_timeout = '2 ms';
        PERFORM outbox._lock_lane_rows(for_destination, lanes);
        PERFORM set_config('lock_timeout', own_timeout, true);
    END IF;
    RETURN '{}';
EXCEPTION WHEN lock_not_available THEN
    IF cardinality(lanes) = 1 THEN
        RETURN lanes;
    END IF;
    RETURN ARRAY(
        SELECT unnest(outbox._try_lock_missing_lanes(
            for_destination, lanes[start:start + part_size - 1]))
        FROM generate_series(1, cardinality(lanes), part_size) AS start);
END $$;
