-- Like _admit, for an entry that is due later. The caller has reserved the destination.
CREATE FUNCTION outbox._admit_later(destination_id int, due timestamptz) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_admit_later';
