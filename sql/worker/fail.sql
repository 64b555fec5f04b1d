CREATE FUNCTION outbox.fail(lease_id uuid, id bigint, reason text, delay interval DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held outbox._lease := outbox._lock_lease(lease_id);
    state outbox._state := outbox._setback(held, id, reason, counts => true);
BEGIN
    PERFORM outbox._check_range('delay', delay, '0', '100 years');
    IF state.id IS NULL THEN
        RETURN NULL;
    ELSIF state.attempts >= (SELECT d.block_after_attempts FROM outbox._settings d WHERE d.id = held.destination_id) THEN
        RETURN outbox._give_up(held, id, 'attempts', reason);
    END IF;
    RETURN outbox._retry_later(held, id, delay, state.attempts);
END $$;
COMMENT ON FUNCTION outbox.fail IS 'Counts a failed attempt. Returns the new status, or NULL if the lease lacks the entry.';
