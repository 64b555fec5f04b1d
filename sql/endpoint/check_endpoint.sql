-- The checks on the arguments of set_endpoint. No error quotes a URL, a secret or a header's value,
-- because errors reach logs.
--
-- Whether the URL leads to a public address is not checked here. The host's address can change, so
-- the relay judges the address of each connection.

-- Checks a URL, and returns it without its credentials, its query, and any segment of its path that
-- is long enough to be a token.
CREATE FUNCTION outbox._checked_url(url text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    parts text[];
    host text;
    port text;
    problem text;
BEGIN
    PERFORM outbox._require_text('url', url, 2048), outbox._check_printable('url', url);
    parts := regexp_match(url COLLATE "C", '^(https?://)([^/?]*@)?([^/?]*)([^?]*)(.*)$', 'i');
    host := substring(parts[3] COLLATE "C" FROM '^([[][^]]*[]]|[^:]*)');
    port := substr(parts[3], length(host) + 1);
    problem := CASE
        WHEN url COLLATE "C" ~ E'[ \\u00a0\\u200b\\ufeff]' THEN 'must not hold a space'
        WHEN parts IS NULL THEN 'must start with https:// or http://'
        WHEN strpos(url, E'\\') > 0 THEN 'must not hold a backslash'
        WHEN strpos(url, '#') > 0 THEN 'must not have a fragment, which begins with #'
        WHEN host = '' THEN 'has no host'
        WHEN host COLLATE "C" !~ E'^([[][0-9A-Fa-f:.]+[]]|[-0-9A-Za-z._\\u00a1-\\U0010ffff]+)$'
        THEN 'has a host that is neither a name nor an address'
        WHEN port COLLATE "C" !~ '^(:[0-9]{1,5})?$' THEN 'has a port that is no number'
        WHEN nullif(ltrim(port, ':'), '')::int NOT BETWEEN 1 AND 65535
        THEN 'must have a port between 1 and 65535'
        WHEN regexp_replace(concat(parts[4], parts[5]) COLLATE "C", '[{](topic|key|type)[}]', '', 'g')
             || coalesce(parts[2], '') ~ '[{}]'
        THEN 'may hold braces only in {topic}, {key} and {type}, after the host'
    END;
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'url ' || problem;
    END IF;
    RETURN parts[1] || parts[3] || regexp_replace(parts[4] COLLATE "C", '[^/]{16,}', '...', 'g')
           || CASE WHEN parts[5] <> '' THEN '?...' ELSE '' END;
END $$;

-- Refuses what the Standard Webhooks libraries could not use as secrets; NULL passes.
CREATE FUNCTION outbox._check_signing_secrets(secrets text[]) RETURNS void
LANGUAGE plpgsql STRICT AS $$
DECLARE
    -- Before padding, only some characters leave the unused bits zero. Decoders refuse the others.
    base64 CONSTANT text :=
        '([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=|[A-Za-z0-9+/][AQgw]==)';
    secret text;
BEGIN
    PERFORM outbox._check_range('the number of signing_secrets', cardinality(secrets), 0, 4);
    FOREACH secret IN ARRAY secrets LOOP
        PERFORM outbox._require_text('an element of signing_secrets', secret, 1024);
        IF secret COLLATE "C" !~ ('^(whsec_)?' || base64 || '$') THEN
            RAISE invalid_parameter_value USING MESSAGE =
                'an element of signing_secrets must be base64, after an optional whsec_';
        END IF;
    END LOOP;
END $$;

-- Refuses headers that HTTP cannot carry, that steer the connection, or that a receiver trusts to
-- come from the relay; NULL passes.
CREATE FUNCTION outbox._check_endpoint_headers(headers jsonb) RETURNS void
LANGUAGE plpgsql STRICT AS $$
DECLARE
    reserved CONSTANT text := '^(host|connection|content-length|transfer-encoding|te|trailer|upgrade|'
                              'expect|keep-alive|idempotency-key|(proxy|outbox|webhook)-.*)$';
    name text;
BEGIN
    PERFORM outbox._check_far_over('headers', headers, 8192);
    PERFORM outbox._check_size('headers', headers::text, 8192), outbox._check_headers(headers);
    FOR name IN SELECT jsonb_object_keys(headers) LOOP
        IF name COLLATE "C" !~ '^[-0-9A-Za-z_.]+$' THEN
            RAISE invalid_parameter_value USING MESSAGE =
                'a name in headers may have only letters, digits, -, _ and dots';
        ELSIF name COLLATE "C" ~* reserved THEN
            RAISE invalid_parameter_value USING MESSAGE =
                format('headers must not hold %s, which the relay sets', to_json(name));
        END IF;
    END LOOP;
END $$;
