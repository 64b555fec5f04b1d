-- Takes the tables of 0.2.0 to this version. The new ones come from their own files.
--
-- An upgrade from 0.1.0 passes through here too. It has made some tables from today's files, and it
-- never had the functions of 0.2.0. So each statement must allow for what is
-- already as it should be.

-- These go with the triggers and functions that use them. The upgrade creates today's.
DROP FUNCTION outbox._forget_on_change CASCADE;
DROP TYPE IF EXISTS outbox._bookmark, outbox._notes, outbox._batch, outbox._window CASCADE;

-- Each destination keeps its policy. For 'default', that takes a row of its own, and one that is
-- dumped: without it, it has the columns' defaults.
INSERT INTO outbox._destination (name, id, on_blocked)
SELECT 'default', 0, 'pass' WHERE NOT EXISTS (SELECT FROM outbox._destination WHERE id = 0);
UPDATE outbox._destination SET builtin = false
WHERE builtin AND NOT EXISTS (SELECT FROM outbox._destination WHERE id = 0 AND NOT builtin);
ALTER TABLE outbox._destination ALTER on_blocked SET DEFAULT 'hold';

-- Version 0.2.0 noted an unanswered send in the words of the failure.
ALTER TABLE outbox._state ADD unanswered boolean;
UPDATE outbox._state SET unanswered = true
WHERE status = 'open' AND last_failure LIKE '%; it may still be running';
DROP FUNCTION IF EXISTS outbox._judge_conflict;

ALTER TABLE outbox._permission ADD IF NOT EXISTS cluster_id bigint;
DROP VIEW IF EXISTS outbox._grants;
ALTER TABLE outbox._hash ADD IF NOT EXISTS installed_at timestamptz;

-- In two steps, so that the table is not rewritten.
ALTER TABLE outbox._state ADD scheduled_at timestamptz;
ALTER TABLE outbox._state ALTER scheduled_at SET DEFAULT clock_timestamp();
CREATE INDEX _state_scheduled ON outbox._state (scheduled_at) WHERE status = 'open';
ALTER TABLE outbox._state ADD max_batch int;
ALTER TABLE outbox._destination ADD ttl interval, ADD is_endpoint boolean NOT NULL DEFAULT false;
ALTER TABLE outbox._message ADD expires_at timestamptz;
ALTER TABLE outbox._ready ADD expires_at timestamptz;
ALTER TABLE outbox._lease ADD claimed int;
COMMENT ON TABLE outbox._message IS
    'Private. What was enqueued. Written once; only amend, erase and retention change it.';
DROP FUNCTION outbox._admit;

-- CREATE OR REPLACE cannot rename an argument.
DROP FUNCTION IF EXISTS outbox._due_spans, outbox._finish, outbox._hand_back, outbox._lanes_of,
    outbox._record_deferral, outbox._remove_from_chunks;

-- These go with their deferred triggers.
DROP FUNCTION IF EXISTS outbox._take_key_at_commit, outbox._withdraw_at_commit,
    outbox._park_at_commit, outbox._supersede_at_commit CASCADE;
COMMENT ON TABLE outbox._keyed_copy IS
    'Private. The copies that cancel and replace may have to reach.';

-- Retention could miss the mark of an entry that it removed during a replace.
DELETE FROM outbox._superseded s WHERE NOT EXISTS (SELECT FROM outbox._message WHERE id = s.id);
