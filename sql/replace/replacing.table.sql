CREATE TABLE outbox._superseded (
    id bigint PRIMARY KEY
);
COMMENT ON TABLE outbox._superseded IS
    'Private. Entries that were replaced while leased, to be discarded if they come back.';

CREATE TABLE outbox._keyed_copy (
    digest bytea NOT NULL,  -- of the source and the idempotency key
    id bigint PRIMARY KEY
);
COMMENT ON TABLE outbox._keyed_copy IS
    'Private. The copies that cancel and replace may have to reach.';
CREATE INDEX _keyed_copy_digest ON outbox._keyed_copy (digest);
