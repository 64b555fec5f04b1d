-- What lanes and digests are made with.
CREATE FUNCTION outbox._hash_name() RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'sha256';
