-- Every transaction locks its own virtual id, also one that has written nothing yet. A prepared
-- transaction has no process, and so no such lock. Autovacuum's workers have no user.
CREATE VIEW outbox._running AS
SELECT virtualxid AS name, 'process ' || pid AS description, false AS is_prepared
FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock' AND datname = current_database()
  AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
UNION ALL
SELECT transaction::text, 'prepared transaction ' || transaction, true
FROM pg_prepared_xacts WHERE database = current_database();
COMMENT ON VIEW outbox._running IS 'Private. The other transactions of this database.';
