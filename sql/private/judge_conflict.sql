-- A receiver answers a repeat with a conflict while it is still at work on the first send. That is
-- a failure, to be retried, only if a send of this entry has gone unanswered. Otherwise it blocks.
CREATE FUNCTION outbox._judge_conflict(entry_id bigint) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM outbox._state WHERE id = entry_id AND (expiries > 0 OR unanswered)) THEN
        RETURN 'fail_unanswered';
    END IF;
    RETURN 'block';
END $$;
