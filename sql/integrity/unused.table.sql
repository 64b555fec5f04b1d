-- These tables stay empty. They exist because the dumps of version 0.2.0 name them.

CREATE TABLE outbox._replacement (
    digest uuid PRIMARY KEY,
    entry_id bigint
);

CREATE TABLE outbox._refusal (
    id bigint PRIMARY KEY
);

CREATE TABLE outbox._withdrawal (
    lease_id uuid NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (lease_id, id)
);
