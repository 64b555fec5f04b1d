-- The part of _rehash for lanes. An entry that is lost keeps its lane, for repair to find.
CREATE FUNCTION outbox._rehash_lanes() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    part record;
BEGIN
    UPDATE outbox._ready r SET lane = outbox._lane_of(m.id, m.key, m.not_before)
    FROM outbox._message m WHERE m.id = r.id AND r.lane >= 0;
    UPDATE outbox._state s SET lane = outbox._lane_of(m.id, m.key, m.not_before)
    FROM outbox._message m WHERE m.id = s.id AND s.lane >= 0;
    UPDATE outbox._lease SET lanes = ARRAY(
        SELECT coalesce((SELECT outbox._lane_of(m.id, m.key, m.not_before)
                         FROM outbox._message m WHERE m.id = entry.id), entry.lane)
        FROM unnest(ids, lanes) AS entry (id, lane) ORDER BY entry.id);

    DELETE FROM outbox._lane WHERE lane >= 0;
    FOR part IN
        WITH chunk AS (DELETE FROM outbox._parked WHERE lane >= 0 RETURNING *)
        SELECT chunk.destination_id, array_agg(entry.id) AS ids,
               array_agg(CASE WHEN m.id IS NULL THEN chunk.lane
                              ELSE outbox._lane_of(m.id, m.key, m.not_before) END) AS lanes
        FROM chunk CROSS JOIN unnest(chunk.ids) AS entry (id)
        LEFT JOIN outbox._message m ON m.id = entry.id
        GROUP BY 1 ORDER BY 1
    LOOP
        PERFORM outbox._park(part.destination_id, part.lanes, part.ids);
    END LOOP;
END $$;
