-- A claim holds this lock until its transaction ends, so each sees the lease of the one before.
CREATE FUNCTION outbox._turn_lock(destination_id int) RETURNS bigint LANGUAGE sql STABLE AS $$
SELECT ('outbox._lease'::regclass::bigint << 32) + destination_id
$$;
