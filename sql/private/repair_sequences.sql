-- A part of repair.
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
