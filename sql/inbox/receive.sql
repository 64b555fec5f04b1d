-- Hashes a key with its scope. _inbox, _request and _keyed_copy are searched by this digest.
-- The SQL engine's _sequence_digest is built on it too.
CREATE FUNCTION outbox._digest(scope text, key text) RETURNS bytea LANGUAGE sql STABLE
RETURN sha256(convert_to(scope, 'UTF8') || decode('00', 'hex') || convert_to(key, 'UTF8'));

CREATE FUNCTION outbox.receive(consumer text, message_id text, keep interval DEFAULT '30 days')
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._require_text('consumer', consumer, 4096),
            outbox._require_text('message_id', message_id, 4096),
            outbox._check_interval('keep', keep, '1 microsecond', '1000 years');
    INSERT INTO outbox._inbox AS seen (digest, expires_at, consumer)
    VALUES (outbox._digest(consumer, message_id), outbox._from_now(coalesce(keep, '30 days')),
            consumer)
    ON CONFLICT (digest) DO UPDATE SET expires_at = excluded.expires_at
    WHERE seen.expires_at <= clock_timestamp();
    RETURN FOUND;
END $$;
COMMENT ON FUNCTION outbox.receive IS
    'True the first time that a consumer sees a message. Call it in the transaction that acts on '
    'it.';
