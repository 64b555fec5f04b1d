CREATE FUNCTION outbox._waiting_behind_as(caller outbox._caller, entry_id bigint) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hidden boolean[] :=
        outbox._hidden_destinations(outbox._entitled(caller, 'waiting_behind'), '{waiting_behind}');
    entry record;
BEGIN
    SELECT destination_id, lane INTO entry FROM outbox._state
    WHERE id = entry_id AND status = 'blocked' AND hidden[destination_id] IS NOT TRUE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    -- The destination and the lane keep the view from counting for other keys.
    RETURN coalesce((SELECT behind FROM outbox._holders
                     WHERE (destination_id, lane, id) = (entry.destination_id, entry.lane, entry_id)),
                    0);
END $$;

CREATE FUNCTION outbox.waiting_behind(id bigint) RETURNS bigint LANGUAGE sql AS $$
SELECT outbox._waiting_behind_as(current_user, id)
$$;
COMMENT ON FUNCTION outbox.waiting_behind IS
    'The column waiting_behind of outbox.blocked for one entry, without counting for the others.';
