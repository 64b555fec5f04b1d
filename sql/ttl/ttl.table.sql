-- A table of its own, because one more index on _message would slow every enqueue.
CREATE TABLE outbox._expiring (
    expires_at timestamptz NOT NULL,  -- later than the entry's, if housekeep has put it off
    id bigint NOT NULL,
    destination_id int NOT NULL,
    PRIMARY KEY (expires_at, id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
COMMENT ON TABLE outbox._expiring IS
    'Private. The entries with a time to live, until housekeep has seen that time pass.';

-- Rows are appended, so that no two workers wait for one counter. housekeep adds them up.
CREATE TABLE outbox._expired_count (
    destination_id int NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    entries bigint NOT NULL,
    last_at timestamptz NOT NULL,
    PRIMARY KEY (destination_id, id)
) WITH (vacuum_truncate = off);
COMMENT ON TABLE outbox._expired_count IS 'Private. How many entries have expired.';
