-- These tables stay empty. They exist because the dumps of version 0.2.0 name them.

CREATE TABLE outbox._replacement (
    digest uuid PRIMARY KEY,
    entry_id bigint
);
