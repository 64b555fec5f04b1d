-- Takes the tables of 0.1.0 to those of 0.2.0. The new ones come from their own files.

DROP TRIGGER forget ON outbox._ready;
DROP TRIGGER forget ON outbox._lane;
DROP TRIGGER forget ON outbox._lease;

ALTER TABLE outbox._lane ADD untried boolean;
CREATE INDEX _lane_untried ON outbox._lane (destination_id, due_at, first_id)
    WHERE due_at IS NOT NULL AND untried;

ALTER TABLE outbox._state ADD failure_hash text COLLATE "C",
    ADD failed_topic text, ADD failed_type text, ADD enqueued_at timestamptz;

DROP FUNCTION outbox._setback, outbox._retry_later, outbox._give_up;
