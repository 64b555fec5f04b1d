CREATE FUNCTION outbox.version() RETURNS TABLE (version text, engine text)
LANGUAGE sql IMMUTABLE AS $$ VALUES ('@VERSION@', 'sql') $$;
