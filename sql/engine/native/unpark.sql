-- Takes entries out of their lanes, and returns those that were there.
CREATE FUNCTION outbox._unpark(destination_id int, lanes bigint[], ids bigint[]) RETURNS bigint[]
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_unpark';
