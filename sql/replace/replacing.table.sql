CREATE TABLE outbox._replacement (
    digest uuid PRIMARY KEY,  -- as in _held_key
    entry_id bigint
);
COMMENT ON TABLE outbox._replacement IS
    'Private. Entries that take a key over when this transaction commits. No row outlives it.';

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
    'Private. The copies that cancel and replace may have to reach. They remove the settled ones.';
CREATE INDEX _keyed_copy_digest ON outbox._keyed_copy (digest);
