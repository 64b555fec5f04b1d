-- The key of _inbox, _request and _keyed_copy.
CREATE FUNCTION outbox._digest(scope text, key text) RETURNS bytea LANGUAGE sql STABLE
RETURN sha256(convert_to(scope, 'UTF8') || decode('00', 'hex') || convert_to(key, 'UTF8'));
