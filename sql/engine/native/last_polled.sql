CREATE FUNCTION outbox.last_polled(destination text DEFAULT 'default') RETURNS timestamptz
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_last_polled';
