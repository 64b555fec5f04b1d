CREATE TABLE outbox._permission (
    role text NOT NULL,
    access text NOT NULL,
    destination text COLLATE "C" NOT NULL DEFAULT '',  -- empty for all
    -- These two columns identify the role after a rename. The oid counts only in the cluster that
    -- recorded it, since in another cluster it may belong to a different role.
    role_oid oid,
    cluster_id bigint,
    PRIMARY KEY (role, access, destination)
);
COMMENT ON TABLE outbox._permission IS
    'Private. What allow has granted, so that repair can grant it again after a restore.';

-- A SECURITY DEFINER function cannot see who called it, so it takes the caller as an argument of
-- this type. The argument cannot be forged: the domain's check runs before the function is entered,
-- while current_user is still the caller.
CREATE DOMAIN outbox._caller AS name CHECK (VALUE = current_user);
