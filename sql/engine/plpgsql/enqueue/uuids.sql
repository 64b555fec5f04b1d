-- A version 7 UUID: the time in milliseconds, the version digit, and then the remaining 19
-- hexadecimal digits. The fourth of those digits must be the variant.
CREATE FUNCTION outbox._uuid_v7_of(moment timestamptz, digits text) RETURNS uuid
LANGUAGE sql AS $$
SELECT concat(lpad(to_hex((date_part('epoch', moment) * 1000)::bigint), 12, '0'), '7', digits)::uuid
$$;

-- A version 7 UUID that ends with the part of a random UUID that follows its version digit.
CREATE FUNCTION outbox._uuid_v7(moment timestamptz) RETURNS uuid LANGUAGE sql AS $$
SELECT outbox._uuid_v7_of(moment, right(gen_random_uuid()::text, 21))
$$;

-- Gives this connection a new random secret for _new_message_id.
CREATE FUNCTION outbox._seed_message_ids() RETURNS text LANGUAGE sql AS $$
SELECT set_config('outbox.message_id_seed', gen_random_uuid()::text, false)
$$;

-- The default message id of an entry.
--
-- Its random digits come from the SHA-256 of the connection's secret and the entry's id, which gives
-- 2% more commits than _uuid_v7. Only someone who can use this connection could predict them. A
-- connection that sets the secret itself still gets a different message id for each entry.
CREATE FUNCTION outbox._new_message_id(entry_id bigint) RETURNS uuid LANGUAGE sql AS $$
SELECT outbox._uuid_v7_of(clock_timestamp(), overlay(
    left(encode(sha256(concat(current_setting('outbox.message_id_seed'), entry_id)::bytea), 'hex'),
         19)
    PLACING '8' FROM 4))
$$;
