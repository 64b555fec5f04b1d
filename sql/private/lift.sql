-- Takes an entry out of _ready or its lane, and gives it a _state. False if it is in neither. It
-- locks the lane only if the entry is not ready, since a worker may need it for an earlier entry.
CREATE FUNCTION outbox._dequeue(for_destination int, entry_id bigint, entry_lane bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM outbox._ready WHERE (destination_id, id) = (for_destination, entry_id);
    IF NOT FOUND THEN
        -- It keeps nobody out. A worker who sees it knows not to wait for a key.
        PERFORM pg_advisory_xact_lock_shared('outbox._parked'::regclass::oid::int, for_destination)
        WHERE entry_lane >= 0;
        IF outbox._unpark(for_destination, ARRAY[entry_lane], ARRAY[entry_id]) = '{}' THEN
            RETURN false;
        END IF;
    END IF;
    INSERT INTO outbox._state (id, lane, destination_id)
    VALUES (entry_id, entry_lane, for_destination) ON CONFLICT DO NOTHING;
    PERFORM outbox._wake(for_destination);
    RETURN true;
END $$;
