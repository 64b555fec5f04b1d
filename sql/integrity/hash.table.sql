-- With no row, the data is hashed with BLAKE3, as in 0.1.0. Each installation writes its own row,
-- so rows that were loaded from the other engine show.
CREATE TABLE outbox._hash (
    name text NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    -- NULL in a row that was restored from a dump of a version before 0.3.0.
    installed_at timestamptz,
    PRIMARY KEY (name, id)
);
COMMENT ON TABLE outbox._hash IS 'Private. What the stored lanes and digests were made with.';
