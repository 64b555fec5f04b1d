-- Detaches every object from the extension, and then drops the empty extension. The tables, views
-- and functions stay, with their rights and whatever users have built on them.
DO $$
DECLARE
    member record;
BEGIN
    FOR member IN
        SELECT object.type, object.identity
        FROM pg_depend JOIN pg_extension e ON e.oid = refobjid,
             pg_identify_object(classid, objid, 0) AS object
        WHERE deptype = 'e' AND extname = 'outbox'
          AND (classid <> 'pg_type'::regclass OR objid = to_regtype('outbox._caller'))
    LOOP
        EXECUTE format('ALTER EXTENSION outbox DROP %s %s', member.type, member.identity);
    END LOOP;
    DROP EXTENSION outbox;
END $$;
