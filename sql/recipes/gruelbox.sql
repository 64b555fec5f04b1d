-- Brings over the rows of gruelbox's transaction-outbox. See docs/how-to/moving-in.md.
--
-- gruelbox keeps order within a topic, where * means none. Its times have the application's zone.
DO $$
DECLARE
    source record;
    entry bigint;
    finished bigint[] := '{}';
    delayed bigint[] := '{}';
    delays interval[] := '{}';
    blocked bigint[] := '{}';
    reasons text[] := '{}';
    lease uuid;
    leased bigint[];
BEGIN
    LOCK txno_outbox;
    -- In gruelbox, a task that fails holds up the later ones of its topic.
    PERFORM outbox.configure('gruelbox', on_blocked => 'hold');
    -- A finished row only guards its uniqueRequestId, until its nextAttemptTime.
    DELETE FROM txno_outbox WHERE processed AND nextattempttime <= localtimestamp;
    IF EXISTS (SELECT FROM txno_outbox WHERE processed) AND EXISTS (
        SELECT FROM outbox.destinations WHERE destination = 'gruelbox' AND dedup_window = '0') THEN
        RAISE 'finished rows still deduplicate; set dedup_window to gruelbox''s retentionThreshold';
    END IF;

    FOR source IN
        SELECT *, nextattempttime - localtimestamp AS delay
        FROM txno_outbox ORDER BY seq, nextattempttime, id
    LOOP
        entry := outbox.enqueue_bytes(
            topic => 'invocations',
            payload => convert_to(source.invocation, 'UTF8'),
            content_type => 'application/json',
            key => CASE WHEN source.processed IS NOT TRUE THEN nullif(source.topic, '*') END,
            idempotency_key => source.uniquerequestid,
            message_id => source.id::uuid,
            not_before => CASE WHEN source.processed IS NOT TRUE AND source.topic = '*'
                                AND source.delay > '0' THEN source.nextattempttime END,
            destination => 'gruelbox');
        IF entry IS NULL THEN
            RAISE 'row % has the idempotency key of another entry; decide which of the two to keep',
                  source.id;
        ELSIF source.processed THEN
            finished := finished || entry;
        ELSIF source.blocked THEN
            blocked := blocked || entry;
            reasons := reasons || format('blocked in gruelbox after %s attempts', source.attempts);
        ELSIF source.topic <> '*' AND source.delay > '0' THEN
            delayed := entry || delayed;
            delays := source.delay || delays;
        END IF;
    END LOOP;

    -- Only a worker can finish an entry, or delay one and keep its place in the order.
    IF finished || delayed <> '{}' THEN
        SELECT lease_id, array_agg(id) INTO lease, leased
        FROM outbox.claim('gruelbox', 1000000, max_bytes => 2000000000) GROUP BY lease_id;
        IF EXISTS (SELECT unnest(finished || delayed) EXCEPT SELECT unnest(leased)) THEN
            RAISE 'the destination gruelbox must be empty and not paused, with no relay running';
        END IF;
        PERFORM outbox.ack(lease, finished);
        -- The latest first, since each takes its successors out of the lease.
        PERFORM outbox.defer(lease, delay, ARRAY[id]) FROM unnest(delayed, delays) AS e (id, delay);
        PERFORM outbox.release(lease);
    END IF;
    PERFORM outbox.set_aside(ARRAY[id], reason) FROM unnest(blocked, reasons) AS e (id, reason);
    DELETE FROM txno_outbox;
END $$;
