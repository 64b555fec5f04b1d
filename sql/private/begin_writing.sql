-- Begins a worker's or an operator's call that changes the queue.
CREATE FUNCTION outbox._begin_writing() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_read_committed(), outbox._lock_for_writing();
END $$;
