-- Checks the arguments that every action on entries has.
CREATE FUNCTION outbox._check_action(ids bigint[], reason text, actor text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._begin_writing(), outbox._require('ids', ids),
            outbox._require_text('reason', reason, 4096), outbox._check_size('actor', actor, 1024);
    LOCK outbox._audit IN ROW EXCLUSIVE MODE;
END $$;
