-- Whether an open entry is parked.
CREATE FUNCTION outbox._is_parked(for_destination int, entry_id bigint, entry_lane bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    wanted bigint := outbox._position_of(entry_id);
BEGIN
    -- Searching backwards usually finds the position in the first chunk.
    RETURN NOT EXISTS (SELECT FROM outbox._state WHERE id = entry_id AND status <> 'open')
       AND (SELECT true FROM outbox._parked
            WHERE (destination_id, lane) = (for_destination, entry_lane)
              AND first_id <= wanted AND wanted = ANY (ids)
            ORDER BY first_id DESC LIMIT 1) IS TRUE;
END $$;

-- The part of _take_back for an entry that is not in _ready. Returns whether it got the entry.
--
-- The entry's row in _message decides who gets a parked entry that has an idempotency key. A claim
-- and an operator lock that row too, in a shared mode, before they take the entry.
CREATE FUNCTION outbox._take_back_parked(for_destination int, entry_id bigint, entry_lane bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    -- The first check avoids locking a leased entry. The second sees what a claim did meanwhile.
    IF NOT outbox._is_parked(for_destination, entry_id, entry_lane) THEN
        RETURN false;
    END IF;
    PERFORM FROM outbox._message WHERE id = entry_id FOR UPDATE SKIP LOCKED;
    IF NOT (FOUND AND outbox._is_parked(for_destination, entry_id, entry_lane)) THEN
        RETURN false;
    END IF;

    -- No worker can need the lane of an unordered entry for any other entry. Emptying such a lane
    -- at once saves the claims an intent for every reminder that is moved or cancelled.
    PERFORM FROM outbox._lane
    WHERE (destination_id, lane) = (for_destination, entry_lane) AND entry_lane < 0
    FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        PERFORM outbox._unpark(for_destination, ARRAY[entry_lane], ARRAY[entry_id]);
    ELSE
        INSERT INTO outbox._intent (id, lane, destination_id, action)
        VALUES (entry_id, entry_lane, for_destination, 'unpark');
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION outbox._try_lock_entry(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM outbox._message WHERE id = entry_id FOR NO KEY UPDATE SKIP LOCKED;
    RETURN FOUND;
END $$;

-- Discards an open entry for cancel or replace, and returns whether it did. It never waits. It
-- fails if the entry is leased, or if a claim or an operator has locked it.
CREATE FUNCTION outbox._take_back(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    entry record;
BEGIN
    SELECT destination_id, outbox._lane_of(id, key, not_before) AS lane,
           outbox._position_of(id) AS position
    INTO entry FROM outbox._message WHERE id = entry_id;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    -- The lock on the entry keeps a history or a backfill from copying it before we commit.
    DELETE FROM outbox._ready WHERE ctid = (
        SELECT ctid FROM outbox._ready
        WHERE (destination_id, id) = (entry.destination_id, entry.position)
          AND outbox._try_lock_entry(entry_id)
        FOR UPDATE SKIP LOCKED);
    IF NOT FOUND AND NOT outbox._take_back_parked(entry.destination_id, entry_id, entry.lane) THEN
        RETURN false;
    END IF;
    PERFORM outbox._add_states(ARRAY[entry_id]), outbox._mark_discarded(ARRAY[entry_id]),
            outbox._wake(entry.destination_id);
    RETURN true;
END $$;
