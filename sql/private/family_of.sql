-- These entries, those that they were copied from, and every copy of any of those.
CREATE FUNCTION outbox._family_of(entry_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    -- _copy has a row for each ancestor, so one step up and one step down reach all of them.
    elders bigint[] := entry_ids || ARRAY(SELECT original_id FROM outbox._copy
                                          WHERE id = ANY (entry_ids));
BEGIN
    RETURN ARRAY(
        SELECT unnest(elders)
        UNION
        SELECT id FROM outbox._copy WHERE original_id = ANY (elders)
        UNION
        -- Version 0.1.0 did not note what it replayed.
        SELECT other.id FROM outbox._message m, LATERAL (
            SELECT * FROM outbox._message WHERE message_id = m.message_id OFFSET 0) other
        WHERE m.id = ANY (elders)
          AND (other.destination_id, other.topic, other.key, other.sequence_no)
              IS NOT DISTINCT FROM (m.destination_id, m.topic, m.key, m.sequence_no)
          AND (m.erased OR other.body = m.body));
END $$;
