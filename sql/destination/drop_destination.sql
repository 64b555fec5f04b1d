CREATE FUNCTION outbox._drop_destination_as(caller outbox._caller, destination text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped_id int;
    remaining record;
BEGIN
    -- Take the writer's lock before the table is read; see _lock_for_writing.
    LOCK outbox._destination IN ROW EXCLUSIVE MODE;
    dropped_id := outbox._managed_destination(caller, 'drop_destination', destination);
    PERFORM outbox._require_read_committed(),
            outbox._refuse_endpoint(destination, 'use outbox.remove_endpoint');
    LOCK outbox._subscription IN EXCLUSIVE MODE;
    IF destination = 'default' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the destination "default" cannot be dropped';
    ELSIF EXISTS (SELECT FROM outbox._subscription
                  WHERE dropped_id IN (source_id, destination_id)) THEN
        RAISE object_in_use USING MESSAGE = format(
            'outbox.subscriptions names destination "%s"; unsubscribe first', destination);
    ELSIF NOT outbox._try_lock_destination(dropped_id) THEN
        RAISE object_in_use USING MESSAGE =
            format('an open transaction has enqueued to destination "%s"', destination);
    END IF;
    SELECT s.pending, s.blocked INTO remaining
    FROM outbox.stats s WHERE s.destination = _drop_destination_as.destination;
    IF remaining.pending + remaining.blocked > 0 THEN
        RAISE object_in_use USING MESSAGE = format(
            'destination "%s" has %s open and %s blocked entries; deliver or discard them first',
            destination, remaining.pending, remaining.blocked);
    END IF;
    UPDATE outbox._destination SET dropped = true WHERE id = dropped_id;
    PERFORM outbox._write_audit('drop_destination', NULL, NULL, ARRAY[NULL::bigint], destination);
END $$;

CREATE FUNCTION outbox.drop_destination(destination text) RETURNS void
LANGUAGE sql AS $$
SELECT outbox._drop_destination_as(current_user, destination)
$$;
COMMENT ON FUNCTION outbox.drop_destination IS
    'Removes a destination that has no open or blocked entries.';
