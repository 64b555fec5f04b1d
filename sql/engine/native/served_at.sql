-- When a worker last asked for a destination, to the second.
CREATE FUNCTION outbox._served_at(destination text) RETURNS timestamptz
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'outbox_last_polled';
