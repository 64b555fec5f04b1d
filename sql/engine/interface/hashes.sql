-- The name of the hash function that this engine uses for lanes and digests.
CREATE FUNCTION outbox._hash_name() RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'sha256';

-- An entry's lane: a 63-bit hash of its key. An entry that takes no part in a key's order gets a
-- lane of its own, its negated id.
CREATE FUNCTION outbox._lane_of(id bigint, key text, not_before timestamptz) RETURNS bigint
LANGUAGE sql STABLE AS $$
SELECT CASE WHEN NOT outbox._is_ordered(key, not_before) THEN -id
            ELSE ('x' || encode(sha256(convert_to(key, 'UTF8')), 'hex'))::bit(63)::bigint END
$$;

-- The digest under which _held_key stores a reserved idempotency key.
CREATE FUNCTION outbox._key_digest(destination_id int, idempotency_key text) RETURNS uuid
LANGUAGE sql STABLE AS $$
SELECT outbox._uuid_of(int4send(destination_id) || convert_to(idempotency_key, 'UTF8'))
$$;

-- The digest under which _held_sequence stores a reserved sequence number.
CREATE FUNCTION outbox._sequence_digest(
    destination_id int, topic text, key text, sequence_no bigint
) RETURNS uuid LANGUAGE sql STABLE AS $$
SELECT outbox._uuid_of(int4send(destination_id) || int8send(sequence_no)
                       || outbox._digest(topic, key))
$$;
