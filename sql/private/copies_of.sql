-- All that descends from these entries.
CREATE FUNCTION outbox._copies_of(entry_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT id FROM outbox._copy WHERE original_id = ANY (entry_ids)
        UNION
        -- Version 0.1.0 did not note what it replayed.
        SELECT later.id FROM outbox._message m, LATERAL (
            SELECT * FROM outbox._message WHERE message_id = m.message_id OFFSET 0) later
        WHERE m.id = ANY (entry_ids) AND later.id > m.id
          AND (later.destination_id, later.topic, later.key, later.sequence_no)
              IS NOT DISTINCT FROM (m.destination_id, m.topic, m.key, m.sequence_no)
          AND (m.erased OR later.body = m.body));
END $$;
