-- The first half of the SHA-256.
CREATE FUNCTION outbox._uuid_of(bytes bytea) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$
SELECT encode(substr(sha256(bytes), 1, 16), 'hex')::uuid
$$;
