CREATE TABLE outbox._outage (
    since timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,  -- so that the report of a relay that has died does not stay
    destination_id int NOT NULL,
    worker text NOT NULL,
    reason text NOT NULL,
    PRIMARY KEY (destination_id, worker)
);
COMMENT ON TABLE outbox._outage IS 'Private. Which workers find which destinations down.';
