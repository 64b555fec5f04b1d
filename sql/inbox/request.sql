CREATE FUNCTION outbox.begin_request(
    scope text, key text, fingerprint text DEFAULT NULL, keep interval DEFAULT '1 day'
) RETURNS TABLE (is_new boolean, response jsonb)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    first outbox._request;
BEGIN
    PERFORM outbox._require_text('scope', scope, 4096), outbox._require_text('key', key, 4096),
            outbox._check_size('fingerprint', fingerprint, 4096),
            outbox._check_interval('keep', keep, '1 microsecond', '1000 years');
    -- ON CONFLICT DO UPDATE locks the existing row even when it updates nothing. So housekeep
    -- cannot delete the row before the SELECT below reads it.
    INSERT INTO outbox._request AS r (digest, expires_at, scope, fingerprint)
    VALUES (outbox._digest(scope, key), outbox._from_now(coalesce(keep, '1 day')), scope,
            fingerprint)
    ON CONFLICT (digest) DO UPDATE
    SET expires_at = excluded.expires_at, fingerprint = excluded.fingerprint, response = NULL
    WHERE r.expires_at <= clock_timestamp();
    is_new := FOUND;
    IF NOT is_new THEN
        SELECT * INTO first
        FROM outbox._request WHERE digest = outbox._digest(begin_request.scope, key);
        IF first.fingerprint IS DISTINCT FROM fingerprint THEN
            RAISE invalid_parameter_value USING MESSAGE =
                format('the request key %L was used with another fingerprint', key);
        ELSIF first.response IS NULL THEN
            RAISE object_not_in_prerequisite_state USING MESSAGE =
                format('the request %L ran without finish_request', key);
        END IF;
        response := first.response;
    END IF;
    RETURN NEXT;
END $$;
COMMENT ON FUNCTION outbox.begin_request IS
    'Says whether a request is new, and gives the stored response if it is not.';

CREATE FUNCTION outbox.finish_request(scope text, key text, response jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._require('scope', scope), outbox._require('key', key),
            outbox._require('response', response);
    -- Unlike UPDATE, an upsert finds the row without a predicate lock, so SERIALIZABLE requests do
    -- not conflict here. If the request was never begun, the upsert inserts a row that expires at
    -- -infinity. The error below rolls that row back.
    INSERT INTO outbox._request AS r (digest, expires_at, scope, response)
    VALUES (outbox._digest(scope, key), '-infinity', scope, response)
    ON CONFLICT (digest) DO UPDATE SET response = excluded.response WHERE r.response IS NULL
    RETURNING CASE WHEN r.expires_at > '-infinity' THEN r.response END INTO response;
    IF response IS NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            format('the request %L was not begun, or is finished', left(key, 200));
    END IF;
END $$;
COMMENT ON FUNCTION outbox.finish_request IS
    'Stores the response, in the transaction that called begin_request.';

CREATE FUNCTION outbox.forget_request(scope text, key text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._require_text('scope', scope, 4096), outbox._require_text('key', key, 4096);
    DELETE FROM outbox._request WHERE digest = outbox._digest(forget_request.scope, key);
    RETURN FOUND;
END $$;
COMMENT ON FUNCTION outbox.forget_request IS
    'Removes a request with its stored response, and says whether there was one.';
