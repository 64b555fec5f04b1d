-- Keeps a destination from being dropped until this transaction ends, and returns its
-- max_payload_bytes. NULL if it is gone.
CREATE FUNCTION outbox._reserve_destination(destination text) RETURNS int
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_reserve_destination';
