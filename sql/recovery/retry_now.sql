CREATE FUNCTION outbox._retry_now_as(caller outbox._caller, ids bigint[], reason text, actor text)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[];
    retrying bigint[];
    taken bigint[];
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._allowed_ids(caller, 'retry_now', ids);
    retrying := ARRAY(SELECT id FROM outbox.entries
                      WHERE id = ANY (own) AND status = 'open' AND last_failure IS NOT NULL);
    taken := outbox._withdraw(retrying, even_if_leased => false);
    PERFORM outbox._make_due(taken);
    PERFORM outbox._write_audit('retry_now', reason, actor, taken);
    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(taken)) THEN 'retried'
                    WHEN id IN (SELECT unnest(retrying)) THEN 'leased' ELSE 'not_retrying' END
    FROM outbox._each(ids) ORDER BY place;
END $$;

CREATE FUNCTION outbox.retry_now(ids bigint[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE sql AS $$
SELECT * FROM outbox._retry_now_as(current_user, ids, reason, actor)
$$;
COMMENT ON FUNCTION outbox.retry_now IS
    'Makes entries that wait for their next attempt due now. Their attempts stay counted.';
