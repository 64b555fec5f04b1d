CREATE TABLE outbox._moved (
    id bigint PRIMARY KEY,
    position bigint NOT NULL
) WITH (vacuum_truncate = off);
COMMENT ON TABLE outbox._moved IS
    'Private. The position of each entry that was moved to the end of the queue at its commit.';
CREATE UNIQUE INDEX _moved_position ON outbox._moved (position);
