-- Wakes the waiting workers when this transaction ends.
CREATE FUNCTION outbox._wake(destination_id int) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_wake';
