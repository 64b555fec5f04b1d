CREATE FUNCTION outbox.last_polled(destination text DEFAULT 'default') RETURNS timestamptz
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_last_polled';
COMMENT ON FUNCTION outbox.last_polled IS
    'When a worker last called claim or wait for the destination, to the second. NULL if none has '
    'since the server started.';
