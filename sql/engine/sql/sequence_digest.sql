-- The key of _held_sequence.
CREATE FUNCTION outbox._sequence_digest(
    destination_id int, topic text, key text, sequence_no bigint
) RETURNS uuid LANGUAGE sql STABLE AS $$
SELECT outbox._uuid_of(int4send(destination_id) || int8send(sequence_no)
                       || outbox._digest(topic, key))
$$;
