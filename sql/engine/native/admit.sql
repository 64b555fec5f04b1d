-- Draws an id and queues it; the caller stores the message.
CREATE FUNCTION outbox._admit(destination_id int, ordered_key text) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_admit';
