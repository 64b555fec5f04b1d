-- Each open entry is in exactly one of _ready, _lease and _parked. The rows of these tables are
-- short-lived, so autovacuum is set to run early. Vacuum must not truncate the tables, because
-- truncation would lock out enqueue for a moment.
--
-- _ready.id, _lane.first_id and _parked.ids are positions. See ../order/positions.sql.

CREATE TABLE outbox._ready (
    id bigint NOT NULL,
    lane bigint NOT NULL,
    destination_id int NOT NULL,
    expires_at timestamptz,
    PRIMARY KEY (destination_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
COMMENT ON TABLE outbox._ready IS 'Private. Entries that no claim has dealt with yet.';

CREATE SEQUENCE outbox._lease_no_seq;
CREATE TABLE outbox._lease (
    lease_no bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    destination_id int NOT NULL,
    lease_id uuid PRIMARY KEY,
    alone boolean NOT NULL,  -- the claim took one entry only
    worker text,
    ids bigint[] NOT NULL,   -- the unsettled entries, in the order of delivery
    lanes bigint[] NOT NULL, -- the lane of each
    claimed int              -- how many entries the claim took; NULL before version 0.3.0
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
COMMENT ON TABLE outbox._lease IS 'Private. One row for each claim that has unsettled entries.';
CREATE INDEX _lease_order ON outbox._lease (destination_id, lease_no);
-- Lanes are hashes, which do not compress. EXTERNAL storage skips the attempt to compress.
ALTER TABLE outbox._lease ALTER ids SET STORAGE EXTERNAL, ALTER lanes SET STORAGE EXTERNAL;

CREATE TABLE outbox._lane (
    lane bigint NOT NULL,
    first_id bigint NOT NULL,
    -- When the first entry is due; NULL if the first entry is blocked.
    due_at timestamptz,
    destination_id int NOT NULL,
    -- True if no worker has claimed the first entry yet; NULL counts as false.
    untried boolean,
    PRIMARY KEY (destination_id, lane)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
COMMENT ON TABLE outbox._lane IS
    'Private. One row for each key that has parked entries; also the lock on them.';
CREATE INDEX _lane_due ON outbox._lane (destination_id, due_at, first_id) WHERE due_at IS NOT NULL;
CREATE INDEX _lane_untried ON outbox._lane (destination_id, due_at, first_id)
    WHERE due_at IS NOT NULL AND untried;

CREATE TABLE outbox._parked (
    lane bigint NOT NULL,
    first_id bigint NOT NULL,
    destination_id int NOT NULL,
    ids bigint[] NOT NULL,
    PRIMARY KEY (destination_id, lane, first_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
COMMENT ON TABLE outbox._parked IS
    'Private. Entries that wait for a time, an operator or an older entry, in chunks.';
