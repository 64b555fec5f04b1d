-- Under SERIALIZABLE, two writers conflict if each has read a table that the other then writes. So
-- they do not read the end of _message, nor a _hash that is yet to get its row. They also trust
-- another connection's verification, since a pooler may clear their own after each transaction.
CREATE VIEW outbox._soundness AS
SELECT CASE WHEN is_serializable
            THEN pg_sequence_last_value('outbox._verified')
                 = outbox._shared_generation(outbox._generation())
            ELSE current_setting('outbox.verified', true) = outbox._generation() AND NOT EXISTS (
                SELECT FROM outbox._message
                WHERE id > (SELECT last_value - (NOT is_called)::int FROM outbox._message_id_seq))
       END AS is_sound,
       CASE WHEN is_serializable AND current_setting('outbox.noted_hash', true) = 'on' THEN true
            WHEN is_serializable AND pg_relation_size('outbox._hash') = 0 THEN NULL
            ELSE (SELECT bool_and(name = outbox._hash_name()) FROM outbox._hash)
       END AS has_own_hash
FROM (SELECT current_setting('transaction_isolation') = 'serializable' AS is_serializable) mode;
COMMENT ON VIEW outbox._soundness IS
    'Private. Whether nothing has changed since the tables were last verified.';
