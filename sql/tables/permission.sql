CREATE TABLE outbox._permission (
    role text NOT NULL,
    access text NOT NULL,
    PRIMARY KEY (role, access)
);
COMMENT ON TABLE outbox._permission IS
    'Private. What allow has granted, so that repair can grant it again after a restore.';
