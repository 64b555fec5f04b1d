-- In every table that the library reads, the order of the columns is part of the format: add at the end.

CREATE TABLE outbox._destination (
    name text COLLATE "C" NOT NULL,
    -- The install script's own row for 'default' is not dumped. Configuring it clears this flag; after
    -- a restore both rows exist, and the configured one counts.
    builtin boolean NOT NULL DEFAULT false,
    id serial,
    dropped boolean NOT NULL DEFAULT false,  -- kept, so that its done entries have a name and a retention
    paused boolean NOT NULL DEFAULT false,
    lease interval NOT NULL DEFAULT '30 seconds',
    max_payload_bytes int NOT NULL DEFAULT 16777216,
    retry_delay interval NOT NULL DEFAULT '1 second',
    retry_delay_max interval NOT NULL DEFAULT '5 minutes',
    block_after_attempts int NOT NULL DEFAULT 55,
    wait_at_most interval NOT NULL DEFAULT '4 hours',
    on_blocked text NOT NULL DEFAULT 'pass',
    retention interval NOT NULL DEFAULT '7 days',
    dedup_window interval NOT NULL DEFAULT '0',
    PRIMARY KEY (name, builtin)
);
COMMENT ON TABLE outbox._destination IS 'Private. Destinations and their settings.';
CREATE INDEX _destination_id ON outbox._destination (id);

INSERT INTO outbox._destination (name, builtin, id) VALUES ('default', true, 0);

CREATE VIEW outbox._settings AS
SELECT DISTINCT ON (id) * FROM outbox._destination ORDER BY id, builtin;
COMMENT ON VIEW outbox._settings IS 'Private. The row of _destination that counts, for each id.';
