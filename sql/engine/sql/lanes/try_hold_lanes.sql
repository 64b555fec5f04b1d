-- The part of _try_lock_lanes for lanes without a row. An INSERT knows no SKIP LOCKED, so this
-- tries them together under a short timeout, and then in parts.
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
        SELECT unnest(outbox._try_lock_missing_lanes(for_destination, lanes[start:start + part_size - 1]))
        FROM generate_series(1, cardinality(lanes), part_size) AS start);
END $$;
