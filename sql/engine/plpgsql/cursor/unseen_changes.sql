-- A writer checks the tables only once in each generation; see verification.sql. This file deals
-- with the two changes that would start no new generation.

-- A tool that cleans up between tests may delete every row, with all triggers off. That starts no
-- new generation, so this engine's row in _hash must stay. Looking for it in each enqueue instead
-- would cost 4% of the commits.
CREATE OR REPLACE RULE keep_own_hash AS ON DELETE TO outbox._hash
WHERE OLD.name = outbox._hash_name()
-- The new id lets a dump that has this row be loaded again.
DO INSTEAD UPDATE outbox._hash SET id = gen_random_uuid() WHERE (name, id) = (OLD.name, OLD.id);
ALTER TABLE outbox._hash ENABLE ALWAYS RULE keep_own_hash;

-- The rows that logical replication applies move no sequence, and fire no statement trigger. This
-- trigger fires only on a replica, where it makes connected writers check the tables again.
CREATE TRIGGER invalidate_on_replication AFTER INSERT ON outbox._message
FOR EACH ROW WHEN (outbox._is_foreign_insert()) EXECUTE FUNCTION outbox._invalidate_on_change();
ALTER TABLE outbox._message ENABLE REPLICA TRIGGER invalidate_on_replication;
