-- Blocks a copy that this transaction has made. If it holds its key, it is parked only at the
-- commit, which takes all such lanes in one order, so that two applications cannot deadlock.
CREATE FUNCTION outbox._refuse_copy(
    for_destination int, entry_id bigint, entry_lane bigint, reason text
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(outbox._policy_lock(for_destination));
    PERFORM outbox._dequeue(for_destination, entry_id, entry_lane);
    IF outbox._mark_blocked(entry_id, 'permanent', reason) THEN
        INSERT INTO outbox._refusal VALUES (entry_id);
    END IF;
END $$;
