-- Takes open entries out of the queue, gives each a _state, and returns those it got.
--
-- An operator who takes an entry out of a lease must not keep the lease's row locked, or all its
-- other keys would wait. So the row is changed only at the commit. Until then the operator holds
-- the entry's lane, and KEY SHARE on the lease, which tells workers to look at the lanes.
CREATE FUNCTION outbox._withdraw(entry_ids bigint[], even_if_leased boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    part record;
    withdrawn bigint[] := '{}';
BEGIN
    FOR part IN
        SELECT m.destination_id, array_agg(m.id) AS ids,
               array_agg(outbox._lane_of(m.id, m.key, m.not_before)) AS lanes
        FROM outbox._message m JOIN outbox.entries e USING (id)
        WHERE id = ANY (entry_ids) AND e.status = 'open' GROUP BY 1 ORDER BY 1
    LOOP
        -- This locks the lanes. An entry can then only move from _ready into a lease, or be done.
        PERFORM outbox._lock_lanes(part.destination_id, part.lanes);
        withdrawn := withdrawn || (
            SELECT outbox._unpark(part.destination_id, array_agg(lane), array_agg(id))
            FROM unnest(part.ids, part.lanes) AS entry (id, lane)
            WHERE NOT EXISTS (SELECT FROM outbox._state s WHERE s.id = entry.id AND s.holds));
        WITH gone AS (
            -- One by one: a plan made for an empty table would go through the whole backlog.
            DELETE FROM outbox._ready WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM outbox._ready
                        WHERE (destination_id, id) = (part.destination_id, wanted))
                FROM unnest(part.ids) AS wanted))
            RETURNING id)
        SELECT withdrawn || array_agg(id) INTO withdrawn FROM gone;
        withdrawn := withdrawn
            || outbox._withdraw_leased(part.destination_id, part.ids, even_if_leased);
    END LOOP;

    INSERT INTO outbox._state (id, lane, destination_id)
    SELECT id, outbox._lane_of(id, key, not_before), destination_id
    FROM outbox._message WHERE id = ANY (withdrawn)
    ON CONFLICT DO NOTHING;
    RETURN withdrawn;
END $$;
