-- For a call that reads the queue's tables and then writes them. Had it only a reader's lock on
-- one, REINDEX or CREATE INDEX could get in between, and one of the two would lose a deadlock.
CREATE FUNCTION outbox._lock_for_writing() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK outbox._message, outbox._lease, outbox._ready, outbox._lane, outbox._parked, outbox._state,
         outbox._receipt, outbox._held_key, outbox._held_sequence, outbox._copy,
         outbox._keyed_copy, outbox._superseded, outbox._purging IN ROW EXCLUSIVE MODE;
END $$;
