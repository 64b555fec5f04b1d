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
