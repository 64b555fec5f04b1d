-- The quick check that lets a call skip _verify_tables. is_sound says that the tables were verified
-- in the current generation, and that no stored id is ahead of the sequence. has_own_hash says that
-- the data was hashed with this engine's hash, and is NULL if no hash is recorded yet.
--
-- Under SERIALIZABLE, two writers conflict if each has read a table that the other then writes. So
-- at that level the view reads neither the end of _message, nor _hash while that table is still
-- empty. It also trusts a verification by another connection, recorded in _verified, because a
-- pooler may clear this connection's own record after each transaction.
CREATE VIEW outbox._soundness AS
SELECT CASE WHEN is_serializable
            THEN pg_sequence_last_value('outbox._verified')
                 = outbox._shared_generation(outbox._generation())
            ELSE current_setting('outbox.verified', true) = outbox._generation()
                 AND NOT (TABLE outbox._is_behind)
       END AS is_sound,
       CASE WHEN is_serializable AND current_setting('outbox.noted_hash', true) = 'on' THEN true
            WHEN is_serializable AND pg_relation_size('outbox._hash') = 0 THEN NULL
            ELSE (SELECT bool_and(name = outbox._hash_name()) FROM outbox._hash)
       END AS has_own_hash
FROM (SELECT current_setting('transaction_isolation') = 'serializable' AS is_serializable) mode;
COMMENT ON VIEW outbox._soundness IS
    'Private. Whether nothing has changed since the tables were last verified.';
