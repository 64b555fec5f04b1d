CREATE TABLE outbox._intent (
    id bigint NOT NULL,
    lane bigint NOT NULL,
    destination_id int NOT NULL,
    lease_id uuid,  -- for 'withdraw' only
    action text NOT NULL CONSTRAINT known_action
        CHECK (action IN ('unpark', 'supersede', 'refuse', 'withdraw')),
    PRIMARY KEY (destination_id, id, action)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
COMMENT ON TABLE outbox._intent IS
    'Private. Changes to lanes and leases that the next claim has to make.';
CREATE INDEX _intent_lease ON outbox._intent (lease_id) WHERE lease_id IS NOT NULL;
