-- The hash of the key, or -id for an entry outside the order.
CREATE FUNCTION outbox._lane_of(id bigint, key text, not_before timestamptz) RETURNS bigint
LANGUAGE sql STABLE AS $$
SELECT CASE WHEN NOT outbox._is_ordered(key, not_before) THEN -id
            ELSE ('x' || encode(sha256(convert_to(key, 'UTF8')), 'hex'))::bit(63)::bigint END
$$;
