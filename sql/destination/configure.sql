-- Makes sure that the destination has a row of its own in _destination, which is not builtin.
-- 'default' has none until it is first configured; see settings.view.sql.
CREATE FUNCTION outbox._store_settings(destination_id int, destination text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM outbox._destination WHERE id = destination_id AND NOT builtin) THEN
        UPDATE outbox._destination SET builtin = false WHERE id = destination_id;
        INSERT INTO outbox._destination (name, id) VALUES (destination, destination_id)
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- The access "endpoints" includes configure, but only to pause and resume. Every other setting
-- needs what only an operator has, such as the right to drop the destination.
CREATE FUNCTION outbox._require_operator(caller name, destination text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._require_reach('drop_destination', destination, caller);
EXCEPTION WHEN insufficient_privilege THEN
    RAISE insufficient_privilege USING MESSAGE = format(
        'role "%s" may only pause and resume "%s"; other settings need the access operator',
        caller, destination);
END $$;

CREATE FUNCTION outbox._configure_as(
    caller outbox._caller, destination text, retry_delay interval, retry_delay_max interval,
    block_after_attempts int, wait_at_most interval, on_blocked text, lease interval,
    retention interval, dedup_window interval, max_payload_bytes int, paused boolean, reason text,
    actor text
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    configured_id int;
    blocked bigint[];
    changes jsonb;
BEGIN
    -- Take the writer's lock before the table is read; see _lock_for_writing.
    LOCK outbox._destination IN ROW EXCLUSIVE MODE;
    configured_id := outbox._managed_destination(caller, 'configure', destination);
    IF num_nonnulls(retry_delay, retry_delay_max, block_after_attempts, wait_at_most, on_blocked,
                    lease, retention, dedup_window, max_payload_bytes) > 0 THEN
        PERFORM outbox._require_operator(caller, destination);
    END IF;
    PERFORM outbox._check_interval('retry_delay', retry_delay, '0', '100 years'),
            outbox._check_interval('retry_delay_max', retry_delay_max, '0', '100 years'),
            outbox._check_range('block_after_attempts', block_after_attempts, 1, 2000000000),
            outbox._check_interval('wait_at_most', wait_at_most, '0', '100 years'),
            outbox._check_interval('lease', lease, '1 millisecond', outbox._longest_lease()),
            outbox._check_interval('retention', retention, '0', '1000 years'),
            outbox._check_interval('dedup_window', dedup_window, '0', '100 years'),
            outbox._check_range('max_payload_bytes', max_payload_bytes, 1, 268435456),
            outbox._check_audit(reason, actor);
    IF on_blocked NOT IN ('pass', 'hold') THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('on_blocked must be pass or hold, not %L', left(on_blocked, 80));
    ELSIF on_blocked IS NOT NULL THEN
        PERFORM outbox._begin_writing();
        PERFORM pg_advisory_xact_lock(outbox._policy_lock(configured_id));
    END IF;

    PERFORM outbox._store_settings(configured_id, destination);
    UPDATE outbox._destination d SET
        retry_delay = coalesce(retry_delay, d.retry_delay),
        retry_delay_max = coalesce(retry_delay_max, d.retry_delay_max),
        block_after_attempts = coalesce(block_after_attempts, d.block_after_attempts),
        wait_at_most = coalesce(wait_at_most, d.wait_at_most),
        on_blocked = coalesce(on_blocked, d.on_blocked),
        lease = coalesce(lease, d.lease),
        retention = coalesce(retention, d.retention),
        dedup_window = coalesce(dedup_window, d.dedup_window),
        max_payload_bytes = coalesce(max_payload_bytes, d.max_payload_bytes),
        paused = coalesce(paused, d.paused)
    WHERE d.id = configured_id AND NOT d.builtin;

    -- A new policy also applies to the entries that are already blocked.
    IF on_blocked IS NOT NULL THEN
        blocked := outbox._lock_blocked(ARRAY(
            SELECT s.id FROM outbox._state s
            WHERE s.status = 'blocked' AND s.destination_id = configured_id));
        IF on_blocked = 'pass' THEN
            PERFORM outbox._stop_holding(blocked);
        ELSE
            WITH holding AS (
                UPDATE outbox._state s SET holds = true
                WHERE s.id = ANY (blocked) AND NOT s.holds AND s.lane >= 0 RETURNING s.id)
            SELECT array_agg(h.id) INTO blocked FROM holding h;
            PERFORM outbox._park(configured_id, array_agg(s.lane), array_agg(s.id))
            FROM outbox._state s WHERE s.id = ANY (blocked);
        END IF;
    END IF;

    changes := jsonb_strip_nulls(jsonb_build_object(
        'retry_delay', retry_delay, 'retry_delay_max', retry_delay_max,
        'block_after_attempts', block_after_attempts, 'wait_at_most', wait_at_most,
        'on_blocked', on_blocked, 'lease', lease, 'retention', retention,
        'dedup_window', dedup_window, 'max_payload_bytes', max_payload_bytes, 'paused', paused));
    reason := concat_ws(': ', reason, changes);
    PERFORM outbox._write_audit('configure', reason, actor, ARRAY[NULL::bigint], destination);
    PERFORM outbox._wake(configured_id);
END $$;

CREATE FUNCTION outbox.configure(
    destination text,
    retry_delay interval DEFAULT NULL,
    retry_delay_max interval DEFAULT NULL,
    block_after_attempts int DEFAULT NULL,
    wait_at_most interval DEFAULT NULL,
    on_blocked text DEFAULT NULL,
    lease interval DEFAULT NULL,
    retention interval DEFAULT NULL,
    dedup_window interval DEFAULT NULL,
    max_payload_bytes int DEFAULT NULL,
    paused boolean DEFAULT NULL,
    reason text DEFAULT NULL,
    actor text DEFAULT NULL
) RETURNS void
LANGUAGE sql AS $$
SELECT outbox._configure_as(current_user, destination, retry_delay, retry_delay_max,
    block_after_attempts, wait_at_most, on_blocked, lease, retention, dedup_window,
    max_payload_bytes, paused, reason, actor)
$$;
COMMENT ON FUNCTION outbox.configure IS 'Changes the named settings of a destination.';
