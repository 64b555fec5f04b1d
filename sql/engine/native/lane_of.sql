-- The hash of the key, or -id for an entry outside the order.
CREATE FUNCTION outbox._lane_of(id bigint, key text, not_before timestamptz) RETURNS bigint
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'outbox_lane';
