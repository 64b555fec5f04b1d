-- Whether the destination already has this entry, the entry's first original, or any copy of that
-- original. Discarded entries do not count.
CREATE FUNCTION outbox._is_known_to(for_destination int, entry_id bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    first_id bigint := coalesce((SELECT min(original_id) FROM (
        SELECT original_id FROM outbox._copy WHERE id = entry_id OFFSET 0) ancestor), entry_id);
BEGIN
    RETURN EXISTS (
        SELECT FROM outbox._message m
        WHERE id = ANY (first_id || ARRAY(SELECT id FROM outbox._copy WHERE original_id = first_id))
          AND destination_id = for_destination
          AND NOT EXISTS (SELECT FROM outbox._state WHERE id = m.id AND status = 'discarded'));
END $$;

CREATE FUNCTION outbox._backfill_as(
    caller outbox._caller, ids bigint[], destination text, reason text, actor text
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    subscriber int := outbox._managed_destination(caller, 'backfill', _backfill_as.destination);
    own bigint[];
    original outbox._message;
    copied bigint[] := '{}';
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._allowed_ids(caller, 'backfill', ids);
    -- Backfills of one destination take turns, so that each sees the copies made by the previous
    -- one.
    PERFORM pg_advisory_xact_lock('outbox._copy'::regclass::oid::int, subscriber),
            outbox._reserve_destination(_backfill_as.destination);
    PERFORM outbox._destination_id(_backfill_as.destination);
    -- The rows are locked by id, as erase locks them, so that the two cannot deadlock.
    PERFORM FROM outbox._message WHERE id = ANY (own) ORDER BY id FOR SHARE;
    -- By position, so that each key's entries keep their order.
    FOR original IN
        SELECT m.* FROM outbox._message m
        WHERE id = ANY (ARRAY(SELECT id FROM outbox.entries
                              WHERE id = ANY (own) AND status <> 'discarded'))
          AND NOT erased
        ORDER BY outbox._position_of(id)
    LOOP
        CONTINUE WHEN outbox._is_known_to(subscriber, original.id);
        original.created_at := clock_timestamp();
        PERFORM outbox._copy_for_subscriber(original, subscriber, 'backfill');
        copied := copied || original.id;
    END LOOP;
    PERFORM outbox._write_audit('backfill', reason, actor, copied, _backfill_as.destination);
    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(copied)) THEN 'backfilled'
                    WHEN status IS NULL THEN 'not_found'
                    WHEN erased THEN 'erased'
                    WHEN status = 'discarded' THEN 'discarded' ELSE 'already_there' END
    FROM outbox._each(ids)
    LEFT JOIN (SELECT id, status, erased FROM outbox.entries WHERE id = ANY (own)) e USING (id)
    ORDER BY place;
END $$;

CREATE FUNCTION outbox.backfill(
    ids bigint[], destination text, reason text, actor text DEFAULT NULL
) RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._backfill_as(current_user, ids, destination, reason, actor)
$$;
COMMENT ON FUNCTION outbox.backfill IS
    'Copies entries to the end of a destination''s queue, unless it has them already.';
