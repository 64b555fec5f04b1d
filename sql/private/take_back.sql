-- Discards an entry for an application, if it is open and in no lease. Otherwise it keeps no lock.
CREATE FUNCTION outbox._take_back(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    entry record;
BEGIN
    SELECT destination_id, outbox._lane_of(id, key, not_before) AS lane INTO STRICT entry
    FROM outbox._message WHERE id = entry_id;
    IF NOT outbox._dequeue(entry.destination_id, entry_id, entry.lane) THEN
        RAISE no_data_found;
    END IF;
    -- A blocked entry may be parked too.
    PERFORM FROM outbox._state WHERE id = entry_id AND status = 'open';
    IF NOT FOUND THEN
        RAISE no_data_found;
    END IF;
    PERFORM outbox._mark_discarded(ARRAY[entry_id]);
    RETURN true;
EXCEPTION WHEN no_data_found THEN
    RETURN false;
END $$;
