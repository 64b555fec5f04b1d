-- Under SERIALIZABLE, reading the end of _message would make any two writers conflict.
CREATE VIEW outbox._soundness AS
SELECT current_setting('outbox.verified', true) = outbox._generation()
       AND (current_setting('transaction_isolation') = 'serializable' OR NOT EXISTS (
           SELECT FROM outbox._message
           WHERE id > (SELECT last_value - (NOT is_called)::int FROM outbox._message_id_seq)))
           AS is_sound,
       (SELECT bool_and(name = outbox._hash_name()) FROM outbox._hash) AS has_own_hash;
COMMENT ON VIEW outbox._soundness IS
    'Private. Whether nothing has changed since this connection last verified the tables.';
