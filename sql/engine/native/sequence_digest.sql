-- The key of _held_sequence.
CREATE FUNCTION outbox._sequence_digest(
    destination_id int, topic text, key text, sequence_no bigint
) RETURNS uuid
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'outbox_sequence_digest';
