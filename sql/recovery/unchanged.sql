CREATE FUNCTION outbox._unchanged_as(caller outbox._caller, ids bigint[], revisions text[])
RETURNS bigint[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own bigint[];
BEGIN
    PERFORM outbox._begin_writing(), outbox._require('ids', ids),
            outbox._require('revisions', revisions);
    IF cardinality(ids) <> cardinality(revisions) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ids and revisions must be equally long';
    END IF;
    LOCK outbox._audit IN ROW EXCLUSIVE MODE;
    own := outbox._allowed_ids(caller, 'unchanged', ids);
    -- These locks last until the commit. So a repeated request waits for the first request, and an
    -- operator waits for a colleague's running transaction, before the revisions are compared.
    PERFORM outbox._take_operators_turn(own);
    PERFORM outbox._lock_blocked(own);
    RETURN ARRAY(
        SELECT id FROM (
            SELECT id, revision FROM outbox.entries WHERE id = ANY (own)
            INTERSECT SELECT * FROM unnest(ids, revisions)) same
        ORDER BY id);
END $$;

CREATE FUNCTION outbox.unchanged(ids bigint[], revisions text[]) RETURNS bigint[]
LANGUAGE sql AS $$
SELECT outbox._unchanged_as(current_user, ids, revisions)
$$;
COMMENT ON FUNCTION outbox.unchanged IS
    'Returns those of the entries that still have that revision, to be passed to an action.';
