-- Every transaction locks its own virtual id, also one that has written nothing yet. A prepared
-- transaction has no process, and so no such lock. Autovacuum's workers have no user.
--
-- It calls the functions behind pg_locks and its like. An upgrade locks every view with all that the
-- view reads, and an ordinary owner may not lock the system's views.
CREATE VIEW outbox._running AS
SELECT virtualxid AS name, 'process ' || pid AS description, false AS is_prepared
FROM pg_lock_status() JOIN pg_stat_get_activity(NULL) USING (pid)
WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock' AND usesysid IS NOT NULL
  AND datid = (SELECT datid FROM pg_stat_get_activity(pg_backend_pid()))
UNION ALL
SELECT transaction::text, 'prepared transaction ' || transaction, true
FROM pg_prepared_xact() WHERE dbid = (SELECT datid FROM pg_stat_get_activity(pg_backend_pid()));
COMMENT ON VIEW outbox._running IS 'Private. The transactions of this database, our own included.';
