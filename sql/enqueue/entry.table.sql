CREATE TABLE outbox._message (
    id bigserial PRIMARY KEY,
    created_at timestamptz NOT NULL,
    not_before timestamptz,
    sequence_no bigint,
    destination_id int NOT NULL,
    message_id uuid NOT NULL,
    -- True if key or idempotency_key is too long for a b-tree index.
    long_key boolean NOT NULL,
    erased boolean NOT NULL,
    topic text NOT NULL,
    key text COLLATE "C",
    type text,
    idempotency_key text COLLATE "C",
    content_type text,          -- NULL when the body is the text of a jsonb
    headers jsonb,
    body bytea,                 -- the bytes to deliver; NULL for a tombstone
    expires_at timestamptz      -- see sql/ttl
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = off);
COMMENT ON TABLE outbox._message IS
    'Private. What was enqueued. Written once; only amend, erase and retention change it.';
CREATE INDEX _message_message_id ON outbox._message (message_id);
CREATE INDEX _message_key ON outbox._message (key) WHERE key IS NOT NULL AND NOT long_key;
CREATE INDEX _message_idempotency_key ON outbox._message (idempotency_key)
    WHERE idempotency_key IS NOT NULL AND NOT long_key;
CREATE INDEX _message_long_key ON outbox._message (destination_id) WHERE long_key;

DO $$
BEGIN
    ALTER TABLE outbox._message ALTER body SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;  -- A server built without lz4 keeps its default, which is slower on large payloads.
END $$;

CREATE TABLE outbox._state (
    id bigint PRIMARY KEY,
    lane bigint NOT NULL,
    next_attempt_at timestamptz,
    destination_id int NOT NULL,
    attempts int NOT NULL DEFAULT 0,
    -- Leases that expired since the entry was last failed, postponed, blocked or reopened. See
    -- lease/expiry.sql.
    expiries int NOT NULL DEFAULT 0,
    -- True if the entry is blocked and stays parked, so that the later entries of its key are held.
    holds boolean NOT NULL DEFAULT false,
    unreported boolean NOT NULL DEFAULT false,  -- blocked, and not yet returned by report_blocks
    postponements int NOT NULL DEFAULT 0,
    first_postponed_at timestamptz,
    blocked_at timestamptz,
    status text NOT NULL DEFAULT 'open' CONSTRAINT known_status
        CHECK (status IN ('open', 'done', 'blocked', 'discarded')),
    blocked_cause text CONSTRAINT known_cause
        CHECK (blocked_cause IN ('permanent', 'attempts', 'waited')),
    last_failure text,
    -- _note_failure sets the next four columns whenever last_failure changes. They are NULL for a
    -- failure that version 0.1.0 recorded.
    failure_hash text COLLATE "C",
    failed_topic text,
    failed_type text,
    enqueued_at timestamptz,
    -- True if a send got no answer, and the destination has answered only with conflicts since. See
    -- _judge_conflict.
    unanswered boolean,
    -- The clock's reading when the entry was last scheduled. _correct_clock uses it to find due
    -- times that were computed while the clock was ahead.
    scheduled_at timestamptz DEFAULT clock_timestamp(),
    -- Set from the fourth of those expiries on: the most entries of a lease that has this entry.
    max_batch int
);
COMMENT ON TABLE outbox._state IS
    'Private. One row for each entry that was not simply delivered at the first attempt.';
CREATE INDEX _state_unsettled ON outbox._state (status, destination_id, id)
WHERE status IN ('open', 'blocked');
CREATE INDEX _state_scheduled ON outbox._state (scheduled_at) WHERE status = 'open';
CREATE INDEX _state_unreported ON outbox._state (destination_id, id) WHERE unreported;

CREATE TABLE outbox._receipt (
    bucket bigint NOT NULL,  -- id >> 6
    mask bigint NOT NULL,    -- bit (id & 63) for each entry
    settled_at timestamptz NOT NULL,
    destination_id int NOT NULL,
    PRIMARY KEY (bucket, mask)
);
COMMENT ON TABLE outbox._receipt IS
    'Private. When entries became done or discarded, up to 64 of them in a row.';
CREATE INDEX _receipt_age ON outbox._receipt (destination_id, settled_at);

CREATE TABLE outbox._held_key (
    digest uuid PRIMARY KEY,
    entry_id bigint NOT NULL,
    free_at timestamptz  -- the end of dedup_window; NULL while the entry is open
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
COMMENT ON TABLE outbox._held_key IS 'Private. The idempotency keys that deduplicate.';
CREATE INDEX _held_key_entry ON outbox._held_key (entry_id);
CREATE INDEX _held_key_age ON outbox._held_key (free_at) WHERE free_at IS NOT NULL;

CREATE TABLE outbox._held_sequence (LIKE outbox._held_key, PRIMARY KEY (digest));
COMMENT ON TABLE outbox._held_sequence IS 'Private. The sequence numbers of open and done entries.';
CREATE INDEX _held_sequence_entry ON outbox._held_sequence (entry_id);
