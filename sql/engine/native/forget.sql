-- Makes every backend drop its cached settings and scan positions.
CREATE FUNCTION outbox._forget() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_forget';
