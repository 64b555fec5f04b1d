-- The native engine addresses columns by position. In every table that it reads, add new columns
-- only at the end.

CREATE TABLE outbox._destination (
    name text COLLATE "C" NOT NULL,
    -- True for the row for 'default' that version 0.1.0 installed, which pg_dump leaves out.
    -- configure clears the flag. After a restore of a 0.1.0 dump, both a builtin row and a
    -- configured row may exist. The configured row then takes precedence.
    builtin boolean NOT NULL DEFAULT false,
    id serial,
    -- A dropped destination keeps its row, so that its done entries still have a destination name
    -- and a retention.
    dropped boolean NOT NULL DEFAULT false,
    paused boolean NOT NULL DEFAULT false,
    lease interval NOT NULL DEFAULT '30 seconds',
    max_payload_bytes int NOT NULL DEFAULT 16777216,
    retry_delay interval NOT NULL DEFAULT '1 second',
    retry_delay_max interval NOT NULL DEFAULT '5 minutes',
    block_after_attempts int NOT NULL DEFAULT 55,
    wait_at_most interval NOT NULL DEFAULT '4 hours',
    on_blocked text NOT NULL DEFAULT 'hold',
    retention interval NOT NULL DEFAULT '7 days',
    dedup_window interval NOT NULL DEFAULT '0',
    ttl interval,
    is_endpoint boolean NOT NULL DEFAULT false,  -- see sql/endpoint
    PRIMARY KEY (name, builtin)
);
COMMENT ON TABLE outbox._destination IS 'Private. Destinations and their settings.';
CREATE INDEX _destination_id ON outbox._destination (id);
