-- Keeps beside a failure what groups and filters need. Working it out at each look takes seconds.
CREATE FUNCTION outbox._note_failure() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT outbox._failure_hash(NEW.destination_id, topic, NEW.last_failure),
           topic, type, created_at
    INTO NEW.failure_hash, NEW.failed_topic, NEW.failed_type, NEW.enqueued_at
    FROM outbox._message WHERE id = NEW.id AND NEW.last_failure IS NOT NULL;
    RETURN NEW;
END $$;
