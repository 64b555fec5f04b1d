CREATE FUNCTION outbox.retry_now(ids bigint[], reason text, actor text DEFAULT NULL)
RETURNS TABLE (id bigint, outcome text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[];
    retrying bigint[];
    taken bigint[];
BEGIN
    PERFORM outbox._check_action(ids, reason, actor);
    own := outbox._within_reach('retry_now', ids);
    retrying := ARRAY(SELECT id FROM outbox.entries
                      WHERE id = ANY (own) AND status = 'open' AND last_failure IS NOT NULL);
    -- A lane learns its due time as an entry is parked.
    taken := outbox._withdraw(retrying, even_if_leased => false);
    UPDATE outbox._state s
    SET next_attempt_at = greatest(clock_timestamp(),
                                   (SELECT not_before FROM outbox._message m WHERE m.id = s.id))
    WHERE id = ANY (taken);
    PERFORM outbox._park(destination_id, array_agg(lane), array_agg(id))
    FROM outbox._state WHERE id = ANY (taken) GROUP BY destination_id;
    PERFORM outbox._record('retry_now', reason, actor, taken);
    RETURN QUERY
    SELECT id, CASE WHEN id IN (SELECT unnest(taken)) THEN 'retried'
                    WHEN id IN (SELECT unnest(retrying)) THEN 'leased' ELSE 'not_retrying' END
    FROM outbox._each(ids) ORDER BY place;
END $$;
COMMENT ON FUNCTION outbox.retry_now IS
    'Makes entries that wait for their next attempt due now. Their attempts stay counted.';
