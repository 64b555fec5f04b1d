-- Brings over the OPEN and BLOCKED rows of VanillaBP's phase-two outbox. See docs/how-to/moving-in.md.
DO $$
DECLARE
    source record;
    entry bigint;
BEGIN
    LOCK vanillabp_phase_two_outbox;
    -- In VanillaBP, a blocked entry holds up no other.
    PERFORM outbox.configure('vanillabp', on_blocked => 'pass');
    FOR source IN
        SELECT *, to_jsonb(o) AS fields
        FROM vanillabp_phase_two_outbox o WHERE status <> 'DONE' ORDER BY created_at, id
    LOOP
        entry := outbox.enqueue(
            topic => source.operation,
            -- Which further columns exist depends on VanillaBP's version; they all come along.
            payload => source.fields - '{status, attempts, next_attempt_at, done_at, leased_by,
                                         leased_until, dedup_key, last_failure}'::text[],
            key => source.workflow_module_id || '/' || source.bpmn_process_id || '/'
                || source.aggregate_id,
            type => source.operation,
            idempotency_key => source.idempotency_key,
            message_id => source.id::uuid,
            destination => 'vanillabp');
        IF entry IS NULL THEN
            RAISE 'row % has the idempotency key of an open entry; decide which of the two to keep',
                  source.id;
        ELSIF source.status = 'BLOCKED' THEN
            PERFORM outbox.set_aside(ARRAY[entry],
                coalesce(nullif(left(source.fields->>'last_failure', 1000), ''),
                         'blocked in VanillaBP'));
        END IF;
    END LOOP;
    DELETE FROM vanillabp_phase_two_outbox WHERE status <> 'DONE';
END $$;
