-- Done once as a failure is recorded, since doing it for every look would take seconds.
CREATE FUNCTION outbox._hash_failure() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.failure_hash := (SELECT outbox._failure_hash(NEW.destination_id, topic, NEW.last_failure)
                         FROM outbox._message WHERE id = NEW.id);
    RETURN NEW;
END $$;
