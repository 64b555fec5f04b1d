-- What lanes and digests are made with.
CREATE FUNCTION outbox._hash_name() RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'sha256';

-- The hash of the key, or -id for an entry outside the order.
CREATE FUNCTION outbox._lane_of(id bigint, key text, not_before timestamptz) RETURNS bigint
LANGUAGE sql STABLE AS $$
SELECT CASE WHEN NOT outbox._is_ordered(key, not_before) THEN -id
            ELSE ('x' || encode(sha256(convert_to(key, 'UTF8')), 'hex'))::bit(63)::bigint END
$$;

-- The key of _held_key.
CREATE FUNCTION outbox._key_digest(destination_id int, idempotency_key text) RETURNS uuid
LANGUAGE sql STABLE AS $$
SELECT outbox._uuid_of(int4send(destination_id) || convert_to(idempotency_key, 'UTF8'))
$$;

-- The key of _held_sequence.
CREATE FUNCTION outbox._sequence_digest(
    destination_id int, topic text, key text, sequence_no bigint
) RETURNS uuid LANGUAGE sql STABLE AS $$
SELECT outbox._uuid_of(int4send(destination_id) || int8send(sequence_no)
                       || outbox._digest(topic, key))
$$;
