-- The relay's whole cycle: acknowledges the leases that it has delivered entirely, and claims.
-- docs/design.md has the format of the result, and says why the commit need not be flushed.
CREATE FUNCTION outbox.exchange(
    destination text DEFAULT 'default',
    finished uuid[] DEFAULT NULL,
    max_entries int DEFAULT 100,
    max_bytes int DEFAULT 16777216,
    worker text DEFAULT NULL,
    max_keys int DEFAULT NULL,
    one_each boolean DEFAULT false,
    patience interval DEFAULT NULL,
    timeout interval DEFAULT NULL
) RETURNS bytea
LANGUAGE c SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '500 ms'
AS 'MODULE_PATHNAME', 'outbox_exchange';
