CREATE FUNCTION outbox._require_whole_copy() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK outbox._restore IN ROW EXCLUSIVE MODE NOWAIT;
    IF EXISTS (SELECT FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid
               WHERE relnamespace = 'outbox'::regnamespace AND srsubstate NOT IN ('s', 'r')) THEN
        RAISE lock_not_available;
    END IF;
EXCEPTION WHEN lock_not_available THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE =
        'a restore or a subscription is still copying the outbox; wait until it has ended';
END $$;
COMMENT ON FUNCTION outbox._require_whole_copy IS 'Private. Refuses tables that are half copied.';

CREATE FUNCTION outbox._repair_sequences() RETURNS TABLE (problem text, action text)
LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_sequence WHERE seqrelid = 'outbox._message_id_seq'::regclass
                                         AND (seqincrement < 0 OR seqcache > 1)) THEN
        ALTER SEQUENCE outbox._message_id_seq INCREMENT 1 CACHE 1;
        RETURN QUERY VALUES ('sequence out of order', 'set INCREMENT 1 CACHE 1');
    END IF;
    RETURN QUERY
    SELECT 'sequence behind', format('set %s to %s', sequence, setval(sequence, stored))
    FROM outbox._sequences WHERE stored > drawn;
END $$;
COMMENT ON FUNCTION outbox._repair_sequences IS 'Private. A part of repair.';
