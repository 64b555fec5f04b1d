CREATE FUNCTION outbox.forget_request(scope text, key text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outbox._require_text('scope', scope, 4096), outbox._require_text('key', key, 4096);
    DELETE FROM outbox._request WHERE digest = outbox._digest(forget_request.scope, key);
    RETURN FOUND;
END $$;
COMMENT ON FUNCTION outbox.forget_request IS
    'Removes a request with its stored response, and says whether there was one.';
