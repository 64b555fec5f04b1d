-- Writers share this lock, and drop_destination takes it alone. It goes by the name, so that a
-- writer can take it before reading the destination.
CREATE FUNCTION outbox._existence_lock(destination text) RETURNS bigint LANGUAGE sql STABLE AS $$
SELECT ('outbox._message'::regclass::bigint << 32) # hashtext(destination COLLATE "C")
$$;
