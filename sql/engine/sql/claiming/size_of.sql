-- What counts towards a claim's max_bytes.
CREATE FUNCTION outbox._size_of(body bytea, headers jsonb) RETURNS int LANGUAGE sql IMMUTABLE AS $$
SELECT coalesce(octet_length(body), 0) + coalesce(octet_length(headers::text), 0)
$$;
