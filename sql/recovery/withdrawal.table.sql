CREATE TABLE outbox._withdrawal (
    lease_id uuid NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (lease_id, id)
);
COMMENT ON TABLE outbox._withdrawal IS
    'Private. Entries that leave their lease when this transaction commits. No row outlives it.';
