-- Brings over the unprocessed rows of gruelbox's transaction-outbox. See docs/moving-in.md.
DO $$
DECLARE
    source record;
    entry bigint;
BEGIN
    LOCK txno_outbox;
    FOR source IN
        SELECT *
        FROM txno_outbox WHERE processed IS NOT TRUE ORDER BY seq, nextattempttime, id
    LOOP
        entry := outbox.enqueue_bytes(
            topic => 'invocations',
            payload => convert_to(source.invocation, 'UTF8'),
            content_type => 'application/json',
            key => nullif(source.topic, '*'),  -- gruelbox keeps order within a topic; * means none
            idempotency_key => source.uniquerequestid,
            message_id => source.id::uuid,
            -- A task that was scheduled for later stays so. The column has the application's time
            -- zone.
            not_before => CASE WHEN source.topic = '*' AND source.nextattempttime > localtimestamp
                               THEN source.nextattempttime END,
            destination => 'gruelbox');
        IF entry IS NULL THEN
            RAISE 'row % has the idempotency key of an open entry; decide which of the two to keep',
                  source.id;
        ELSIF source.blocked THEN
            PERFORM outbox.set_aside(ARRAY[entry],
                format('blocked in gruelbox after %s attempts', source.attempts));
        END IF;
    END LOOP;
    DELETE FROM txno_outbox WHERE processed IS NOT TRUE;
END $$;
