-- Stops the lanes of entries that are lost, so that no claim passes over one or spins on it.
CREATE FUNCTION outbox._suspend_for_repair(for_destination int, lanes bigint[], lost bigint[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint;
BEGIN
    PERFORM outbox._park_ready(for_destination, lanes, min(id), max(id)) FROM unnest(lost) AS id;
    FOR entry_id IN
        UPDATE outbox._lane SET due_at = NULL
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM outbox._lane
            WHERE destination_id = for_destination AND lane = ANY (lanes) AND first_id = ANY (lost)
            FOR UPDATE SKIP LOCKED))
        RETURNING first_id
    LOOP
        RAISE WARNING 'entry % of the outbox is damaged, and its key waits; see outbox.check()',
            entry_id;
    END LOOP;
END $$;
