-- Copies a new entry once to each of its subscribers.
--
-- It is handed the row: under SERIALIZABLE, reading it would make any two writers conflict.
CREATE FUNCTION outbox._fan_out(original outbox._message, subscribers int[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    subscriber int;
BEGIN
    FOREACH subscriber IN ARRAY subscribers LOOP
        PERFORM outbox._copy_for_subscriber(original, subscriber, 'subscription');
    END LOOP;
END $$;
