-- Locks ready rows without waiting. One is free if it was locked, and so were all before it in its
-- lane.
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

-- The lanes whose first ready row in a range another open transaction is removing. NULL is no end.
CREATE FUNCTION outbox._busy_lanes(for_destination int, from_id bigint, to_id bigint)
RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    -- A row's xmax names whoever has touched it, so one row of each is tried.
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
          AND (lane IN (SELECT lane FROM busy)) IS TRUE
        GROUP BY lane HAVING (min(id) IN (SELECT id FROM busy)) IS TRUE);
END $$;
