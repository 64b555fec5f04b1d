CREATE FUNCTION outbox._replay_as(
    caller outbox._caller, ids bigint[], reason text, new_message_id boolean, actor text
) RETURNS TABLE (id bigint, outcome text, new_id bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[];
    copy outbox._message;
    originals bigint[] := '{}';
    copies bigint[] := '{}';
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._allowed_ids(caller, 'replay', ids);
    -- The rows are locked by id, as erase locks them, so that the two cannot deadlock.
    PERFORM FROM outbox._message WHERE id = ANY (own) ORDER BY id FOR SHARE;
    -- By position, so that each key's entries are sent again in their original order.
    FOR copy IN
        SELECT m.* FROM outbox._message m
        WHERE id = ANY (ARRAY(SELECT id FROM outbox.entries
                             WHERE id = ANY (own) AND status = 'done'))
          AND NOT erased AND NOT outbox._has_expired(expires_at)
        ORDER BY outbox._position_of(id)
    LOOP
        originals := originals || copy.id;
        copy.created_at := clock_timestamp();
        copy.not_before := NULL;
        IF new_message_id THEN
            copy.message_id := gen_random_uuid();
        END IF;
        copies := copies || outbox._store_copy(copy, copy.destination_id, 'replay');
        -- Raises an error if the entry's destination has been dropped.
        PERFORM outbox._destination_id(name)
        FROM outbox._destination WHERE id = copy.destination_id AND dropped;
    END LOOP;
    PERFORM outbox._write_audit('replay', reason, actor, originals);
    RETURN QUERY
    SELECT id, CASE WHEN new_id IS NOT NULL THEN 'replayed'
                    WHEN id IN (SELECT id FROM outbox._message WHERE id = ANY (own) AND erased)
                    THEN 'erased'
                    WHEN id IN (SELECT id FROM outbox._message
                                WHERE id = ANY (own) AND outbox._has_expired(expires_at))
                    THEN 'expired'
                    ELSE 'not_done' END,
           new_id
    FROM outbox._each(ids) given LEFT JOIN unnest(originals, copies) AS made (id, new_id) USING (id)
    ORDER BY place;
END $$;

CREATE FUNCTION outbox.replay(
    ids bigint[], reason text, new_message_id boolean DEFAULT false, actor text DEFAULT NULL
) RETURNS TABLE (id bigint, outcome text, new_id bigint)
LANGUAGE sql AS $$
SELECT * FROM outbox._replay_as(current_user, ids, reason, new_message_id, actor)
$$;
COMMENT ON FUNCTION outbox.replay IS 'Enqueues copies of done entries, exempt from deduplication.';
