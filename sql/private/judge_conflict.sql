-- A receiver answers a repeat with a conflict while it is still at work on the first send. That is
-- a failure, to be retried, only if a send of this entry has gone unanswered. Otherwise it blocks.
CREATE FUNCTION outbox._judge_conflict(entry_id bigint, OUT outcome text, INOUT reason text)
LANGUAGE plpgsql AS $$
DECLARE
    unanswered CONSTANT text := '; it may still be running';
BEGIN
    outcome := 'block';
    IF EXISTS (SELECT FROM outbox._state WHERE id = entry_id
               AND (expiries > 0 OR right(last_failure, length(unanswered)) = unanswered)) THEN
        outcome := 'fail';
        -- Short enough for last_failure to keep its end.
        reason := left(reason, 200) || unanswered;
    END IF;
END $$;
