CREATE VIEW outbox._other_hashes AS
SELECT name FROM outbox._hash
UNION
SELECT 'blake3' WHERE NOT EXISTS (TABLE outbox._hash)
                  AND (EXISTS (TABLE outbox._message) OR EXISTS (TABLE outbox._held_key))
EXCEPT
SELECT outbox._hash_name();
COMMENT ON VIEW outbox._other_hashes IS 'Private. Hashes in the data that this engine cannot make.';
