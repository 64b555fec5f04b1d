-- Makes sure that each of these entries has a row in _state.
CREATE FUNCTION outbox._add_states(entry_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox._state (id, lane, destination_id)
    SELECT id, outbox._lane_of(id, key, not_before), destination_id
    FROM outbox._message WHERE id = ANY (entry_ids)
    ON CONFLICT DO NOTHING;
END $$;

-- Marks entries as discarded, and frees their idempotency keys and sequence numbers. Each entry
-- must have a row in _state and be out of the queue.
CREATE FUNCTION outbox._mark_discarded(discarded bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._free_keys(discarded);
    UPDATE outbox._state
    SET status = 'discarded', next_attempt_at = NULL, unreported = false, holds = false
    WHERE id = ANY (discarded);
    PERFORM outbox._write_receipts(destination_id, array_agg(id))
    FROM outbox._state WHERE id = ANY (discarded) GROUP BY destination_id;
END $$;

-- Discards the given entries that are open or blocked, and returns their ids. An entry in an
-- unexpired lease is skipped unless even_if_leased is true.
CREATE FUNCTION outbox._discard(entry_ids bigint[], even_if_leased boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    discarded bigint[] := outbox._lock_blocked(entry_ids);
BEGIN
    discarded := discarded || outbox._withdraw(entry_ids, even_if_leased);
    PERFORM outbox._stop_holding(discarded);
    PERFORM outbox._mark_discarded(discarded);
    RETURN discarded;
END $$;

CREATE FUNCTION outbox._discard_as(caller outbox._caller, ids bigint[], reason text, actor text)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[];
    discarded bigint[];
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._allowed_ids(caller, 'discard', ids);
    discarded := outbox._discard(own, even_if_leased => false);
    PERFORM outbox._write_audit('discard', reason, actor, discarded);
    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(discarded)) THEN 'discarded'
                    WHEN status IS NULL THEN 'not_found'
                    WHEN status IN ('done', 'discarded') THEN 'already_' || status ELSE 'leased' END
    FROM outbox._each(ids)
    LEFT JOIN (SELECT id, status FROM outbox.entries WHERE id = ANY (own)) e USING (id)
    ORDER BY place;
END $$;

CREATE FUNCTION outbox.discard(ids bigint[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._discard_as(current_user, ids, reason, actor)
$$;
COMMENT ON FUNCTION outbox.discard IS
    'Gives up for good on entries that are blocked, or open and not leased.';
