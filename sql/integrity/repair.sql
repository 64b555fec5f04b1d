-- The part of repair that moves sequences past their stored values, and restores the settings that
-- the sequence of entry ids needs.
CREATE FUNCTION outbox._repair_sequences() RETURNS TABLE (problem text, action text)
LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._is_sequence_unordered() THEN
        ALTER SEQUENCE outbox._message_id_seq INCREMENT 1 CACHE 1;
        RETURN QUERY VALUES ('sequence out of order', 'set INCREMENT 1 CACHE 1');
    END IF;
    RETURN QUERY
    SELECT 'sequence behind', format('set %s to %s', sequence, setval(sequence, stored))
    FROM outbox._sequences WHERE stored > drawn;
END $$;

-- Fixes the problems for which outbox.check() recommends repair. Each step is returned, and written
-- to the audit trail.
CREATE FUNCTION outbox._repair_as(caller outbox._caller)
RETURNS TABLE (problem text, action text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    step record;
BEGIN
    PERFORM outbox._require_reach('repair', NULL, outbox._entitled(caller, 'repair')),
            outbox._require_read_committed(), outbox._require_whole_copy();
    -- The lock keeps out claims and other repairs. Applications never use _lease, so they go on.
    LOCK outbox._lease IN EXCLUSIVE MODE;
    PERFORM outbox._apply_intents(destination_id)
    FROM (SELECT DISTINCT destination_id FROM outbox._intent) waiting;
    FOR step IN
        SELECT *, NULL::bigint[] AS ids FROM outbox._repair_sequences()
        UNION ALL
        SELECT 'keys hashed by the other engine', 'hashed them anew', NULL
        FROM outbox._rehash(forget_keys => false) AS had_to WHERE had_to
        UNION ALL SELECT * FROM outbox._repair_queue()
        UNION ALL SELECT *, NULL FROM outbox._repair_rights()
    LOOP
        problem := step.problem;
        action := concat_ws(': ', step.action, 'ids ' || step.ids::text);
        PERFORM outbox._write_audit('repair', format('%s: %s', step.problem, step.action), NULL,
                               coalesce(step.ids, ARRAY[NULL::bigint]));
        PERFORM outbox._invalidate_caches();
        RETURN NEXT;
    END LOOP;
END $$;

CREATE FUNCTION outbox.repair() RETURNS TABLE (problem text, action text)
LANGUAGE sql AS $$
SELECT * FROM outbox._repair_as(current_user)
$$;
COMMENT ON FUNCTION outbox.repair IS 'Mends what outbox.check() finds, as far as that can be done.';
