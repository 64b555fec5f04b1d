-- Refuses a transaction that is read-only, or whose isolation is stricter than READ COMMITTED.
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

-- Takes a writer's lock on the queue's tables, for a call that reads them and later writes them. If
-- the call began with only a reader's lock, REINDEX or CREATE INDEX could lock the table between
-- the read and the write. The two would then deadlock.
--
-- _destination is only read, but through two indexes. REINDEX could lock one, and wait for the other
-- while this transaction goes on to need the first. The writer's lock makes it wait before it begins.
--
-- _hash is read when the tables are verified, and then written by the first enqueue.
--
-- _message comes first, as it does for every writer and for a migration. _lease is left out,
-- because repair locks that table, and an application must not wait for repair.
CREATE FUNCTION outbox._lock_for_writing() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK outbox._message, outbox._ready, outbox._lane, outbox._parked, outbox._state,
         outbox._receipt, outbox._held_key, outbox._held_sequence, outbox._copy,
         outbox._keyed_copy, outbox._superseded, outbox._purging, outbox._moved,
         outbox._key_release, outbox._intent, outbox._expiring, outbox._destination,
         outbox._hash
    IN ROW EXCLUSIVE MODE;
END $$;

-- Begins a worker's or an operator's call that changes the queue.
CREATE FUNCTION outbox._begin_writing() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_read_committed();
    LOCK outbox._message, outbox._lease IN ROW EXCLUSIVE MODE;
    PERFORM outbox._lock_for_writing();
END $$;
