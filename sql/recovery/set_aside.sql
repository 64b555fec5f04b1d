CREATE FUNCTION outbox._set_aside_as(caller outbox._caller, ids bigint[], reason text, actor text)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[];
    taken bigint[];
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._allowed_ids(caller, 'set_aside', ids);
    PERFORM pg_advisory_xact_lock_shared(outbox._policy_lock(destination_id))
    FROM (SELECT DISTINCT destination_id
          FROM outbox._message WHERE id = ANY (own) ORDER BY 1) named;
    taken := outbox._withdraw(own, even_if_leased => false);
    PERFORM outbox._mark_blocked(id, 'permanent', reason) FROM unnest(taken) AS id;
    PERFORM outbox._park(destination_id, array_agg(lane), array_agg(id))
    FROM outbox._state WHERE id = ANY (taken) AND holds GROUP BY destination_id;
    PERFORM outbox._write_audit('set_aside', reason, actor, taken);
    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(taken)) THEN 'blocked'
                    WHEN status = 'open' THEN 'leased' ELSE 'not_open' END
    FROM outbox._each(ids)
    LEFT JOIN (SELECT id, status FROM outbox.entries WHERE id = ANY (own)) e USING (id)
    ORDER BY place;
END $$;

CREATE FUNCTION outbox.set_aside(ids bigint[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._set_aside_as(current_user, ids, reason, actor)
$$;
COMMENT ON FUNCTION outbox.set_aside IS
    'Blocks entries that are open and not leased, so that they wait for an operator.';
