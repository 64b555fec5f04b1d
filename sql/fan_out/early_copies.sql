-- Early copies: live copies whose key has a later entry without one. See step 3 of history.sql.

-- Notes the early copies among the entries at the next "most" positions. Returns the history as it
-- then stands, and how many positions it has looked at.
--
-- The search goes from the newest entry to the oldest, so that it meets a late writer's entry
-- before the copies which that entry makes early.
CREATE FUNCTION outbox._search_batch(INOUT history outbox._history, most int, OUT seen int)
LANGUAGE plpgsql AS $$
DECLARE
    -- Millions of positions may be unused, as in the gap of another history.
    last bigint := greatest(
        (SELECT max(id) FROM outbox._message WHERE id <= history.search_up_to),
        (SELECT max(position) FROM outbox._moved WHERE position <= history.search_up_to),
        history.last_id + 1);
    after bigint := greatest(last - most, history.last_id);
BEGIN
    SELECT history.early_copies
               || array_agg(copy_id) FILTER (WHERE copy_id IS NOT NULL AND (is_early OR is_known)),
           history.late_keys
               || array_agg(DISTINCT key_hash) FILTER (WHERE copy_id IS NULL AND NOT is_known)
    INTO history.early_copies, history.late_keys
    FROM (
        SELECT copy_id, key_hash, key_hash IN (SELECT unnest(history.late_keys)) AS is_known,
               bool_or(copy_id IS NULL) OVER (PARTITION BY key_hash ORDER BY place DESC) AS is_early
        FROM unnest(outbox._history_between(history, after, last))
                 WITH ORDINALITY AS entry (id, place),
        LATERAL (SELECT * FROM outbox._message WHERE id = entry.id OFFSET 0) m,
        hashtextextended(m.key COLLATE "C", 0) AS key_hash,
        outbox._live_copy_of(history, m.id) AS copy_id
        WHERE outbox._is_ordered(m.key, m.not_before)) judged;
    history.search_up_to := after;
    seen := last - after;
END $$;

-- Gives early copies these positions in the gap. Raises lock_not_available if somebody else is
-- changing one of them, since a worker waits for nobody.
CREATE FUNCTION outbox._move_into_gap(subscriber int, copies bigint[], positions bigint[])
RETURNS void LANGUAGE plpgsql SET lock_timeout = '1 ms' AS $$
DECLARE
    lanes bigint[];
    parked bigint[];
BEGIN
    PERFORM outbox._lock_blocked(copies);
    PERFORM outbox._lock_for_withdrawal(copies);
    lanes := ARRAY(SELECT (SELECT outbox._lane_of(id, key, not_before) FROM outbox._message
                           WHERE id = copy_id)
                   FROM unnest(copies) AS copy_id);
    parked := outbox._unpark(subscriber, lanes, copies);
    UPDATE outbox._ready r SET id = copy.position
    FROM unnest(copies, positions) AS copy (id, position),
    LATERAL (SELECT tid FROM outbox._ready_rows(subscriber, ARRAY[copy.id]) OFFSET 0) ready
    WHERE r.ctid = ready.tid;
    INSERT INTO outbox._moved (id, position) SELECT * FROM unnest(copies, positions)
    ON CONFLICT (id) DO UPDATE SET position = excluded.position;
    PERFORM outbox._park(subscriber, array_agg(lane), array_agg(id))
    FROM unnest(lanes, copies) AS copy (lane, id) WHERE id = ANY (parked) HAVING count(*) > 0;
END $$;
