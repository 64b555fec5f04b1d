-- Blocking an entry shares this lock and a change of on_blocked takes it alone, so that each block
-- follows the policy that ends up set.
CREATE FUNCTION outbox._policy_lock(destination_id int) RETURNS bigint LANGUAGE sql STABLE
RETURN ('outbox._destination'::regclass::bigint << 32) + destination_id;
