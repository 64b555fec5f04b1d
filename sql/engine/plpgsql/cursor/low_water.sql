-- The low-water mark: how a scan of _ready skips dead rows without ever missing an entry.
--
-- The naive scan starts at the lowest id every time:
--
--     SELECT id FROM _ready WHERE destination_id = ... ORDER BY id LIMIT 1
--
-- The result is right, but claims delete the rows that they take, and a deleted row stays in the
-- index for as long as any older snapshot lives. While one long transaction runs, every scan steps
-- over every entry delivered since that transaction began, so claims get slower and slower.
--
-- The naive cure is to remember the last id taken, and to scan from there. That loses entries,
-- because ids are drawn in one order and committed in another. Writer A draws id 10, and writer B
-- draws id 11 and commits. A claim takes 11 and remembers it. Then A commits, and no scan ever
-- returns to 10.
--
-- So a connection does remember where to start, its low-water mark, but with these changes:
--
-- 1. The mark moves up only to the first row that the scan sees, not to the last row taken. A row
--    that a claim sees and leaves is therefore found again. What remains is the rows that the scan
--    cannot see, because their writers have not committed.
--
-- 2. The mark could wait until those writers have ended, but then one long transaction would pin
--    it, and the dead rows would be back. Instead the mark moves on, and the cursor notes each
--    running transaction together with the old mark (_note_running). Once a noted transaction has
--    ended, one scan starts from the mark noted with it (_strike_ended). Until then the transaction
--    costs no scanning. In the example, the mark is at 5 and A is noted with 5. After A's commit,
--    one scan starts at 5 and finds 10.
--
-- 3. Step 2 needs a list that includes every writer who may still commit an id below the new mark.
--    Two rules provide it. An enqueue gets its transaction id (xid) before it draws an entry's id
--    (_draw_id). A claim reads the id sequence before it gets its own xid (_load_cursor), and the
--    value that it reads is called the fence. Whoever drew an id up to the fence thus has a lower
--    xid than the claim. The mark never passes the fence, so it is enough to note the running
--    transactions with a lower xid.
--
-- 4. That list must come from the same snapshot as the scan, or a writer could commit between the
--    two and appear in neither. _first_ready is STABLE, so all of its queries share one snapshot.
--
-- 5. If the claim rolls back, the rows that it deleted come back, perhaps below the mark. The
--    cursor is therefore kept in a session setting, which the same rollback restores (cursor.sql).
--
-- 6. If the id sequence is set back, new entries get ids below the mark. The sequence _high_water
--    follows the ids that are drawn, and an enqueue that draws an id at or below it invalidates all
--    cursors (_draw_id). It can lag, as after a restore, so a claim raises it before a mark passes.
--
-- The result is this invariant: every row of _ready is at or above the mark, or was written by a
-- noted transaction. The mark is only a shortcut. A new connection starts at zero and finds the
-- same rows, so no cursor has to survive a crash, a dump or a failover.

-- Call this before moving a low-water mark. It adds to "writers", with the old mark, each
-- transaction that has a lower xid than the current one and is running in the snapshot "seen". A
-- transaction that is already noted keeps its earlier mark. The current transaction gets an xid if
-- it has none.
--
-- If there could be too many transactions to note, may_move is false and the mark must not move.
CREATE FUNCTION outbox._note_running(
    INOUT writers outbox._writers, seen pg_snapshot, old_low_water bigint, OUT may_move boolean
) LANGUAGE plpgsql AS $$
DECLARE
    -- A snapshot lists running transactions only below its xmax. It treats every xid from xmax on
    -- as running, so those are noted one by one, up to our own.
    unlisted bigint := pg_snapshot_xmax(seen)::text;
    own bigint := pg_current_xact_id()::text;
BEGIN
    may_move := own - unlisted <= 2000;
    IF may_move THEN
        SELECT writers.xids || array_agg(xid), writers.low_waters || array_agg(old_low_water)
        INTO writers.xids, writers.low_waters
        FROM (SELECT pg_snapshot_xip(seen) AS xid
              UNION ALL SELECT generate_series(unlisted, own - 1)::text::xid8) running
        WHERE xid <> ALL (coalesce(writers.xids, '{}'));
    END IF;
END $$;

-- Removes from "writers" the transactions that have ended in the snapshot "seen". Returns the
-- lowest mark that was noted with any of them, which is where the next scan must start. "lowest" is
-- NULL if none has ended.
CREATE FUNCTION outbox._strike_ended(
    INOUT writers outbox._writers, seen pg_snapshot, OUT lowest bigint
) LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    SELECT min(low_water) FILTER (WHERE has_ended),
           array_agg(xid) FILTER (WHERE NOT has_ended),
           array_agg(low_water) FILTER (WHERE NOT has_ended)
    INTO lowest, writers.xids, writers.low_waters
    FROM unnest(writers.xids, writers.low_waters) AS noted (xid, low_water),
         pg_visible_in_snapshot(xid, seen) AS has_ended;
END $$;

-- Returns the destination's lowest id in _ready that the caller's snapshot sees, or NULL. Moves the
-- cursor's low-water mark towards that id, but never past the fence.
CREATE FUNCTION outbox._first_ready(
    for_destination int, INOUT cursor outbox._cursor, OUT first_id bigint
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Moving the mark uses up an xid, and takes longer than stepping over a few dead rows. So the
    -- mark moves only when it can advance by this many ids.
    least_gain CONSTANT int := 64;
    seen pg_snapshot := pg_current_snapshot();
    high_water bigint := coalesce(pg_sequence_last_value('outbox._high_water'), 0);
    old_low_water bigint := least(cursor.low_water, high_water);
    start bigint := old_low_water;
    reached bigint;
    noted record;
BEGIN
    IF (cursor.writers).xids IS NOT NULL THEN
        noted := outbox._strike_ended(cursor.writers, seen);
        cursor.writers := noted.writers;
        start := least(start, noted.lowest);
    END IF;
    SELECT id INTO first_id FROM outbox._ready
    WHERE destination_id = for_destination AND id >= start AND NOT outbox._has_expired(expires_at)
    ORDER BY id LIMIT 1;
    cursor.low_water := least(old_low_water, first_id);

    reached := least(first_id, cursor.fence);
    IF reached - old_low_water < least_gain THEN
        RETURN;
    END IF;
    noted := outbox._note_running(cursor.writers, seen, old_low_water);
    IF noted.may_move THEN
        PERFORM setval('outbox._high_water', cursor.fence) WHERE reached > high_water;
        cursor.writers := noted.writers;
        cursor.low_water := reached;
    END IF;
END $$;
