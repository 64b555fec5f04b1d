CREATE FUNCTION outbox.finish_request(scope text, key text, response jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._require('scope', scope), outbox._require('key', key),
            outbox._require('response', response);
    -- An upsert finds the row without a predicate lock, so SERIALIZABLE requests do not conflict
    -- here.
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
