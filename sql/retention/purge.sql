-- Returns these entries, the entries that they were copied from, and every copy of either.
CREATE FUNCTION outbox._family_of(entry_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    -- _copy links a copy to every ancestor, not only to its parent. So one step up to the ancestors
    -- and one step down to their copies finds the whole family.
    elders bigint[] := entry_ids || ARRAY(SELECT original_id FROM outbox._copy
                                          WHERE id = ANY (entry_ids));
BEGIN
    RETURN ARRAY(
        SELECT unnest(elders)
        UNION
        SELECT id FROM outbox._copy WHERE original_id = ANY (elders)
        UNION
        -- Version 0.1.0 did not record replays in _copy, so they are recognised by their contents.
        SELECT other.id FROM outbox._message m, LATERAL (
            SELECT * FROM outbox._message WHERE message_id = m.message_id OFFSET 0) other
        WHERE m.id = ANY (elders)
          AND (other.destination_id, other.topic, other.key, other.sequence_no)
              IS NOT DISTINCT FROM (m.destination_id, m.topic, m.key, m.sequence_no)
          AND (m.erased OR other.body = m.body));
END $$;

-- Returns the given entries that are tombstones and have not been delivered yet.
CREATE FUNCTION outbox._waiting_tombstones(entry_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM outbox.entries
                 WHERE id = ANY (entry_ids) AND payload_size IS NULL AND NOT erased
                   AND status IN ('open', 'blocked'));
END $$;

CREATE FUNCTION outbox._purge_as(caller outbox._caller, ids bigint[], reason text, actor text)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    wanted bigint[];
    purged bigint[] := '{}';
    waiting bigint[] := '{}';
    hidden boolean[] := outbox._hidden_destinations(outbox._entitled(caller, 'purge'), '{purge}');
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    wanted := outbox._allowed_ids(
        caller, 'purge', outbox._family_of(outbox._allowed_ids(caller, 'purge', ids)));
    WHILE wanted <> '{}' LOOP
        -- A tombstone tells the sink to delete its own data for the key, so the tombstone must
        -- still be delivered. _finish_purges removes its key afterwards.
        waiting := waiting || outbox._waiting_tombstones(wanted);
        purged := purged
            || outbox._erase(ARRAY(SELECT unnest(wanted) EXCEPT SELECT unnest(waiting)));
        -- _erase has waited for any running replay or backfill of these entries. This query finds
        -- the copies that such a call has made, for the next round.
        wanted := outbox._allowed_ids(caller, 'purge', ARRAY(
            SELECT id FROM outbox._copy WHERE original_id = ANY (wanted)
            EXCEPT SELECT unnest(purged || waiting)));
    END LOOP;

    PERFORM outbox._remove_keys(purged), outbox._note_others_entries(waiting);
    UPDATE outbox._message SET headers = NULL WHERE id = ANY (waiting);
    INSERT INTO outbox._purging SELECT unnest(waiting) ON CONFLICT DO NOTHING;
    PERFORM outbox._write_audit('purge', reason, actor, purged || waiting);
    RETURN QUERY
    SELECT id, CASE
        WHEN id NOT IN (SELECT unnest(purged || waiting)) THEN 'not_found'
        WHEN hidden IS NOT NULL AND EXISTS (
            SELECT FROM outbox._message m
            WHERE m.id = ANY (outbox._family_of(ARRAY[given.id])) AND hidden[m.destination_id]
              AND (NOT m.erased OR m.key IS NOT NULL OR m.idempotency_key IS NOT NULL))
        THEN 'copies_remain'
        WHEN id IN (SELECT unnest(outbox._family_of(waiting))) THEN 'tombstone_waits'
        ELSE 'purged' END
    FROM outbox._each(ids) given ORDER BY place;
END $$;

CREATE FUNCTION outbox.purge(ids bigint[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._purge_as(current_user, ids, reason, actor)
$$;
COMMENT ON FUNCTION outbox.purge IS
    'Erases entries, their originals and all copies, and removes their keys too.';
