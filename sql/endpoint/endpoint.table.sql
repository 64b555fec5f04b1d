-- The application writes this table and workers write the next, so neither waits for the other.
CREATE TABLE outbox._endpoint (
    destination_id int PRIMARY KEY,
    -- Drawn anew with every change. By this a relay knows whether what it has read still holds.
    revision uuid NOT NULL,
    url text,        -- NULL from remove_endpoint until housekeep deletes the row
    shown_url text,  -- the URL without what may be secret
    signing_secrets text[] NOT NULL,
    headers jsonb NOT NULL
);
COMMENT ON TABLE outbox._endpoint IS 'Private. The URLs and secrets of customers'' endpoints.';
CREATE INDEX _endpoint_removed ON outbox._endpoint (destination_id) WHERE url IS NULL;

CREATE TABLE outbox._endpoint_failure (
    destination_id int PRIMARY KEY,
    revision uuid NOT NULL,  -- the row counts only for this revision of the endpoint
    since timestamptz NOT NULL,
    last_at timestamptz NOT NULL,
    reason text NOT NULL,
    -- Set while the endpoint is down. No relay calls it before this time.
    next_call_at timestamptz,
    has_disabled boolean NOT NULL
);
COMMENT ON TABLE outbox._endpoint_failure IS
    'Private. The endpoints whose calls have all failed since some time.';
