-- The trigger that parks what _refuse_copy has blocked.
CREATE FUNCTION outbox._park_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    part record;
BEGIN
    FOR part IN
        WITH refused AS (DELETE FROM outbox._refusal RETURNING id)
        SELECT destination_id, array_agg(lane) AS lanes, array_agg(id) AS ids FROM outbox._state
        WHERE id = ANY (ARRAY(TABLE refused)) AND holds GROUP BY 1 ORDER BY 1
    LOOP
        -- This transaction may have reopened one and blocked it again, which parks it.
        PERFORM outbox._unpark(part.destination_id, part.lanes, part.ids);
        PERFORM outbox._park(part.destination_id, part.lanes, part.ids);
    END LOOP;
    RETURN NULL;
END $$;
