-- Refuses a stricter or read-only transaction.
CREATE FUNCTION outbox._require_read_committed() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        RAISE invalid_transaction_state USING MESSAGE =
            'outbox worker and operator functions need READ COMMITTED; '
            'use BEGIN ISOLATION LEVEL READ COMMITTED';
    ELSIF current_setting('transaction_read_only') = 'on' THEN
        RAISE read_only_sql_transaction USING MESSAGE =
            'cannot execute an outbox worker function in a read-only transaction';
    END IF;
END $$;
