-- Drops the extension and its schema. CASCADE is not used, so that no object of a user's is dropped
-- with them.
DO $$
DECLARE
    dependants text;
BEGIN
    DROP EXTENSION outbox;
    DROP SCHEMA outbox;
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS dependants = PG_EXCEPTION_DETAIL;
    RAISE dependent_objects_still_exist USING MESSAGE =
        format('drop what is built on the outbox first: %s', dependants);
END $$;
