-- Locks the given ready rows without waiting, and returns all of them by id. is_free is true if
-- this call got the lock on the row and on every given row before it in the same lane.
CREATE FUNCTION outbox._lock_ready(ids bigint[], lanes bigint[], tids tid[])
RETURNS TABLE (id bigint, lane bigint, tid tid, is_free boolean) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    locked tid[] := ARRAY(SELECT ctid FROM outbox._ready
                          WHERE ctid = ANY (tids) FOR UPDATE SKIP LOCKED);
BEGIN
    RETURN QUERY
    SELECT id, lane, tid,
           bool_and(tid IN (SELECT unnest(locked))) OVER (PARTITION BY lane ORDER BY id)
    FROM unnest(ids, lanes, tids) AS entry (id, lane, tid) ORDER BY id;
END $$;

-- Returns the lanes whose first ready row between from_id and to_id is locked or being deleted by
-- another running transaction. A NULL to_id means that the range has no upper end.
CREATE FUNCTION outbox._busy_lanes(for_destination int, from_id bigint, to_id bigint)
RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    -- A row's xmax names the transaction that last locked or deleted it, which may have ended
    -- since. Trying to lock one row for each xmax shows which of them are still running.
    RETURN ARRAY(
        WITH touched AS MATERIALIZED (
            SELECT id, lane, ctid AS tid, xmax AS toucher FROM outbox._ready
            WHERE destination_id = for_destination AND xmax <> '0'
              AND id BETWEEN from_id AND coalesce(to_id, 9223372036854775807)),
        running AS MATERIALIZED (
            SELECT toucher FROM (SELECT toucher, min(tid) AS tid FROM touched GROUP BY toucher) one
            WHERE NOT EXISTS (SELECT FROM outbox._ready
                              WHERE ctid = one.tid FOR UPDATE SKIP LOCKED)),
        busy AS MATERIALIZED (
            SELECT id, lane FROM touched WHERE (toucher IN (TABLE running)) IS TRUE)
        SELECT lane FROM outbox._ready
        WHERE destination_id = for_destination AND id BETWEEN from_id AND (SELECT max(id) FROM busy)
          AND (lane IN (SELECT lane FROM busy)) IS TRUE AND NOT outbox._has_expired(expires_at)
        GROUP BY lane HAVING (min(id) IN (SELECT id FROM busy)) IS TRUE);
END $$;

-- Whether a running transaction is cancelling or replacing the parked entry at this position. A row
-- lock is written to the WAL, so it is tried only on a row that some transaction has locked before.
CREATE FUNCTION outbox._is_taken_back(head bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint := outbox._entry_at(head);
BEGIN
    IF NOT EXISTS (SELECT FROM outbox._message WHERE id = entry_id AND xmax <> '0') THEN
        RETURN false;
    END IF;
    PERFORM FROM outbox._message WHERE id = entry_id FOR KEY SHARE SKIP LOCKED;
    RETURN NOT FOUND;
END $$;

-- Keeps cancel and replace from a parked entry, and returns true. Returns false if one of them has
-- got there first. See _take_back_parked.
CREATE FUNCTION outbox._lock_parked_entry(entry_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM outbox._message WHERE id = entry_id FOR KEY SHARE SKIP LOCKED;
    RETURN FOUND
       AND NOT EXISTS (SELECT FROM outbox._state WHERE id = entry_id AND status <> 'open');
END $$;
