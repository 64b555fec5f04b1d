-- Locks lanes without waiting, and returns the busy ones.
CREATE FUNCTION outbox._try_lock_lanes(destination_id int, lanes bigint[]) RETURNS bigint[]
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_try_lock_lanes';
