-- Locks out enqueue; false if an open transaction has enqueued.
CREATE FUNCTION outbox._seize(destination_id int) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_seize';
