-- Records which hash function made the stored lanes and digests; the two engines use different
-- ones. With no row, the data was hashed with BLAKE3, as in version 0.1.0. The extension writes its
-- row when it is installed, and the SQL engine at its first enqueue. So data that was loaded from
-- the other engine can be detected by the row that came with it.
CREATE TABLE outbox._hash (
    name text NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    -- NULL in a row that was restored from a dump of a version before 0.3.0.
    installed_at timestamptz,
    PRIMARY KEY (name, id)
);
COMMENT ON TABLE outbox._hash IS 'Private. What the stored lanes and digests were made with.';
