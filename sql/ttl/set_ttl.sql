CREATE FUNCTION outbox._set_ttl_as(
    caller outbox._caller, destination text, ttl interval, reason text, actor text
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    configured_id int;
BEGIN
    -- Take the writer's lock before the table is read; see _lock_for_writing.
    LOCK outbox._destination IN ROW EXCLUSIVE MODE;
    configured_id := outbox._managed_destination(caller, 'set_ttl', destination);
    PERFORM outbox._check_interval('ttl', ttl, '1 millisecond', '100 years'),
            outbox._check_audit(reason, actor),
            outbox._store_settings(configured_id, destination);
    UPDATE outbox._destination d SET ttl = outbox._duration(ttl)
    WHERE d.id = configured_id AND NOT d.builtin;
    PERFORM outbox._write_audit('set_ttl', concat_ws(': ', reason, jsonb_build_object('ttl', ttl)),
                                actor, ARRAY[NULL::bigint], destination);
END $$;

CREATE FUNCTION outbox.set_ttl(
    destination text, ttl interval, reason text DEFAULT NULL, actor text DEFAULT NULL
) RETURNS void
LANGUAGE sql AS $$
SELECT outbox._set_ttl_as(current_user, destination, ttl, reason, actor)
$$;
COMMENT ON FUNCTION outbox.set_ttl IS
    'Entries enqueued from now on are discarded if they are not sent within this time. NULL: never.';
