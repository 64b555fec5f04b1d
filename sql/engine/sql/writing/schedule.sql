-- Gives a new entry a lane of its own, which is due later.
CREATE FUNCTION outbox._schedule(for_destination int, entry_id bigint, due timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own_lane bigint := outbox._lane_of(entry_id, NULL, due);
BEGIN
    INSERT INTO outbox._lane (lane, first_id, due_at, destination_id, untried)
    VALUES (own_lane, entry_id, due, for_destination, true);
    INSERT INTO outbox._parked (lane, first_id, destination_id, ids)
    VALUES (own_lane, entry_id, for_destination, ARRAY[entry_id]);
END $$;
