-- The milliseconds, the version, and what follows the version in a random UUID.
CREATE FUNCTION outbox._uuid_v7(moment timestamptz) RETURNS uuid LANGUAGE sql AS $$
SELECT (lpad(to_hex((date_part('epoch', moment) * 1000)::bigint), 12, '0')
        || '7' || right(gen_random_uuid()::text, 21))::uuid
$$;
