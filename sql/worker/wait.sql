CREATE FUNCTION outbox.wait(
    destinations text[] DEFAULT '{default}', timeout interval DEFAULT '1 second'
) RETURNS text[]
LANGUAGE c SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS 'MODULE_PATHNAME', 'outbox_wait';
COMMENT ON FUNCTION outbox.wait IS
    'Sleeps until one of the destinations may have work, and returns those that may.';
