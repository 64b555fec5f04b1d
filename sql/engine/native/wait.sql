CREATE FUNCTION outbox.wait(
    destinations text[] DEFAULT '{default}', timeout interval DEFAULT '1 second'
) RETURNS text[]
LANGUAGE c SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS 'MODULE_PATHNAME', 'outbox_wait';
