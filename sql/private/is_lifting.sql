-- Whether an application's open transaction holds some key of the destination; see _dequeue.
CREATE FUNCTION outbox._is_dequeuing(for_destination int) RETURNS boolean LANGUAGE sql AS $$
SELECT EXISTS (
    SELECT FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
    WHERE locktype = 'advisory' AND pid IS DISTINCT FROM pg_backend_pid()
      AND (classid, objid, objsubid) = ('outbox._parked'::regclass::oid, for_destination::oid, 2))
$$;
