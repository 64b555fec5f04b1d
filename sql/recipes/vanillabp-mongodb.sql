-- Brings over the OPEN and BLOCKED documents of VanillaBP's MongoDB outbox, from the export
-- vanillabp-outbox.json in the current folder. For psql; see docs/how-to/moving-in.md.
\set ON_ERROR_STOP on
BEGIN;
CREATE TEMP TABLE exported (document jsonb) ON COMMIT DROP;
-- JSON holds neither character, so each line is read as it stands.
\copy exported FROM 'vanillabp-outbox.json' (FORMAT csv, QUOTE E'\1', DELIMITER E'\2', ENCODING utf8)

DO $$
DECLARE
    source jsonb;
    entry bigint;
BEGIN
    -- In VanillaBP, a blocked entry holds up no other.
    PERFORM outbox.configure('vanillabp', on_blocked => 'pass');
    FOR source IN
        SELECT document FROM exported WHERE document->>'status' <> 'DONE'
        ORDER BY (document #>> '{createdAt, $date}')::timestamptz, document->>'_id'
    LOOP
        -- An earlier run has brought it over.
        CONTINUE WHEN EXISTS (SELECT FROM outbox.entries
                              WHERE message_id = (source->>'_id')::uuid);
        entry := outbox.enqueue(
            topic => source->>'operation',
            payload => source - '{_class, status, attempts, nextAttemptAt, doneAt, leasedBy,
                                  leasedUntil, dedupKey, lastFailure}'::text[],
            key => concat_ws('/', source->>'workflowModuleId', source->>'bpmnProcessId',
                             source->>'aggregateId'),
            type => source->>'operation',
            idempotency_key => source->>'idempotencyKey',
            message_id => (source->>'_id')::uuid,
            destination => 'vanillabp');
        IF entry IS NULL THEN
            RAISE 'document % has the idempotency key of an open entry; decide which to keep',
                  source->>'_id';
        ELSIF source->>'status' = 'BLOCKED' THEN
            PERFORM outbox.set_aside(ARRAY[entry], coalesce(
                nullif(btrim(left(source->>'lastFailure', 1000)), ''),
                format('blocked in VanillaBP after %s attempts', source->>'attempts')));
        END IF;
    END LOOP;
END $$;
COMMIT;
