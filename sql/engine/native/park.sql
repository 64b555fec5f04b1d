-- Puts entries into their lanes. Their _state must be written first.
CREATE FUNCTION outbox._park(destination_id int, lanes bigint[], ids bigint[]) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_park';
