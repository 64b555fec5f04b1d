-- Takes an entry out of _ready or _parked, and makes sure that it has a row in _state. Returns
-- false if the entry is in neither table. The lane is locked only if the entry is not in _ready,
-- because a worker may need the lane to park an earlier entry of the key.
CREATE FUNCTION outbox._dequeue(for_destination int, entry_id bigint, entry_lane bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._remove_from_ready(for_destination, ARRAY[entry_id]) = '{}' THEN
        -- This shared lock excludes nobody. It is a signal that tells workers not to wait for a
        -- lane, since an application may keep the lane locked for long. See _is_dequeuing.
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

-- Whether another running transaction has locked a lane of the destination through _dequeue, as an
-- application's cancel or replace does.
CREATE FUNCTION outbox._is_dequeuing(for_destination int) RETURNS boolean LANGUAGE sql AS $$
SELECT EXISTS (
    SELECT FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
    WHERE locktype = 'advisory' AND pid IS DISTINCT FROM pg_backend_pid()
      AND (classid, objid, objsubid) = ('outbox._parked'::regclass::oid, for_destination::oid, 2))
$$;

-- Discards an entry for cancel or replace, if the entry is open and not leased. Returns whether it
-- did. Otherwise the exception undoes the attempt, and so releases any lock that was taken.
CREATE FUNCTION outbox._take_back(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    entry record;
BEGIN
    SELECT destination_id, outbox._lane_of(id, key, not_before) AS lane INTO STRICT entry
    FROM outbox._message WHERE id = entry_id;
    IF NOT outbox._dequeue(entry.destination_id, entry_id, entry.lane) THEN
        RAISE no_data_found;
    END IF;
    -- A blocked entry that holds its key is parked too, and must not be discarded here.
    PERFORM FROM outbox._state WHERE id = entry_id AND status = 'open';
    IF NOT FOUND THEN
        RAISE no_data_found;
    END IF;
    PERFORM outbox._mark_discarded(ARRAY[entry_id]);
    RETURN true;
EXCEPTION WHEN no_data_found THEN
    RETURN false;
END $$;
