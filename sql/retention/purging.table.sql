CREATE TABLE outbox._purging (
    id bigint PRIMARY KEY
);
COMMENT ON TABLE outbox._purging IS
    'Private. Purged tombstones that keep their key until they have left.';
