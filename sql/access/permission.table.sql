CREATE TABLE outbox._permission (
    role text NOT NULL,
    access text NOT NULL,
    destination text COLLATE "C" NOT NULL DEFAULT '',  -- empty for all
    -- These find the role again if it is renamed. In another cluster the oid is some other role's.
    role_oid oid,
    cluster_id bigint,
    PRIMARY KEY (role, access, destination)
);
COMMENT ON TABLE outbox._permission IS
    'Private. What allow has granted, so that repair can grant it again after a restore.';

-- A function that runs as its owner cannot see who called it. An argument of this type tells it,
-- and cannot be forged: the check runs where the value is made.
CREATE DOMAIN outbox._caller AS name CHECK (VALUE = current_user);
