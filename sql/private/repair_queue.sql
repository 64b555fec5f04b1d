-- A part of repair.
CREATE FUNCTION outbox._repair_queue() RETURNS TABLE (problem text, action text, ids bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    broken_lanes bigint := (SELECT count(*) FROM outbox._broken_lanes);
    misplaced bigint[] := '{}';
    lost bigint[];
BEGIN
    RETURN QUERY
    WITH made AS (
        INSERT INTO outbox._destination (name, id)
        SELECT 'recovered_' || id, id FROM outbox._unknown_destinations RETURNING name)
    SELECT 'destination missing', format('made it again as %s', name) COLLATE "default",
           NULL::bigint[]
    FROM made;
    IF FOUND THEN
        PERFORM outbox._repair_sequences();
    END IF;

    FOR problem, ids IN
        SELECT m.problem, array_agg(id ORDER BY id) FROM outbox._misplaced m GROUP BY 1
    LOOP
        misplaced := misplaced || ids;
        IF problem = 'entries lost' THEN
            lost := ids;
        END IF;
        action := CASE problem
            WHEN 'entries lost' THEN 'removed what was left, so that their keys go on'
            WHEN 'entries not queued' THEN 'queued; later entries of their keys may have arrived'
            ELSE 'removed the extra places' END;
        RETURN NEXT;
    END LOOP;
    IF broken_lanes > 0 OR misplaced <> '{}' THEN
        PERFORM outbox._clear_from_queue(misplaced);
        PERFORM outbox._requeue(misplaced), outbox._free_keys(lost);
        DELETE FROM outbox._state WHERE id = ANY (lost);
    END IF;
    RETURN QUERY
    SELECT 'keys stuck', format('rebuilt the queues of %s keys', broken_lanes), NULL::bigint[]
    WHERE broken_lanes > 0;

    RETURN QUERY
    WITH freed AS (
        DELETE FROM outbox._held_key
        WHERE free_at IS NULL AND entry_id IN (TABLE outbox._stale_keys) RETURNING entry_id)
    SELECT 'idempotency keys not freed', 'freed them', array_agg(entry_id ORDER BY entry_id)
    FROM freed HAVING count(*) > 0;
END $$;
