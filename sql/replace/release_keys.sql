-- An application's replace or cancel locks an idempotency key's row in _held_key until the
-- application's transaction ends. A worker that settles the key's entry meanwhile must not wait for
-- that row. But it cannot just leave the row either: if the application rolls back, the key would
-- stay reserved for ever. So the worker notes in _key_release when the reservation ends. An enqueue
-- honours the note, and housekeep copies it into the row.

-- Ends these entries' reservations of idempotency keys at the given time, or at once if that is
-- NULL. It waits for no application.
CREATE FUNCTION outbox._release_keys(entry_ids bigint[], at timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    holders bigint[];
    tids tid[];
    locked tid[];
BEGIN
    SELECT array_agg(entry_id), array_agg(ctid) INTO holders, tids
    FROM outbox._held_key WHERE entry_id = ANY (entry_ids);
    IF tids IS NULL THEN
        RETURN;
    END IF;
    locked := ARRAY(SELECT ctid FROM outbox._held_key
                    WHERE ctid = ANY (tids) FOR UPDATE SKIP LOCKED);
    IF at IS NULL THEN
        DELETE FROM outbox._held_key WHERE ctid = ANY (locked);
    ELSE
        UPDATE outbox._held_key SET free_at = at WHERE ctid = ANY (locked);
    END IF;
    IF cardinality(locked) < cardinality(tids) THEN
        INSERT INTO outbox._key_release AS noted (entry_id, free_at)
        SELECT holder, coalesce(at, 'epoch') FROM unnest(holders, tids) AS reserved (holder, tid)
        WHERE tid NOT IN (SELECT unnest(locked))
        ON CONFLICT (entry_id) DO UPDATE SET free_at = least(noted.free_at, excluded.free_at);
    END IF;
END $$;

-- When a reservation ends. NULL while its entry is open.
CREATE FUNCTION outbox._reserved_until(reservation outbox._held_key) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN least(reservation.free_at,
                 (SELECT free_at FROM outbox._key_release WHERE entry_id = reservation.entry_id));
END $$;

-- The part of housekeep that copies the notes into the rows that are no longer locked.
CREATE FUNCTION outbox._apply_key_releases() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    noted outbox._key_release;
BEGIN
    FOR noted IN SELECT * FROM outbox._key_release LIMIT 10000 FOR UPDATE SKIP LOCKED LOOP
        UPDATE outbox._held_key SET free_at = least(free_at, noted.free_at)
        WHERE ctid = (SELECT ctid FROM outbox._held_key
                      WHERE entry_id = noted.entry_id FOR UPDATE SKIP LOCKED);
        IF FOUND OR NOT EXISTS (SELECT FROM outbox._held_key WHERE entry_id = noted.entry_id) THEN
            DELETE FROM outbox._key_release WHERE entry_id = noted.entry_id;
        END IF;
    END LOOP;
END $$;
