-- Takes the tables from 0.1.0 to this version.

DROP TRIGGER forget ON outbox._ready;
DROP TRIGGER forget ON outbox._lane;
DROP TRIGGER forget ON outbox._lease;

ALTER TABLE outbox._lane ADD untried boolean;
CREATE INDEX _lane_untried ON outbox._lane (destination_id, due_at, first_id)
    WHERE due_at IS NOT NULL AND untried;

CREATE TABLE outbox._withdrawal (
    lease_id uuid NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (lease_id, id)
);
COMMENT ON TABLE outbox._withdrawal IS
    'Private. Entries that leave their lease when this transaction commits. No row outlives it.';

DROP FUNCTION outbox._setback, outbox._retry_later, outbox._give_up;

CREATE TABLE outbox._permission (
    role text NOT NULL,
    access text NOT NULL,
    PRIMARY KEY (role, access)
);
COMMENT ON TABLE outbox._permission IS
    'Private. What allow has granted, so that repair can grant it again after a restore.';

CREATE TABLE outbox._hash (
    name text NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    PRIMARY KEY (name, id)
);
COMMENT ON TABLE outbox._hash IS 'Private. What the stored lanes and digests were made with.';
