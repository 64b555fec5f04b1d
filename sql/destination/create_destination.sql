CREATE FUNCTION outbox._create_destination_as(caller outbox._caller, destination text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    former_id int;
BEGIN
    -- Take the writer's lock before the table is read; see _lock_for_writing.
    LOCK outbox._destination IN ROW EXCLUSIVE MODE;
    PERFORM outbox._require('destination', destination),
            outbox._check_one_line('destination', destination),
            outbox._require_reach('create_destination', destination,
                                  outbox._entitled(caller, 'create_destination'));
    IF EXISTS (SELECT FROM outbox._settings WHERE name = destination AND NOT dropped) THEN
        PERFORM outbox._refuse_endpoint(destination, 'choose another name');
        RETURN;
    END IF;
    PERFORM outbox._free_endpoint_name(destination);
    PERFORM outbox._require_sequence('outbox._destination_id_seq', max(id))
    FROM outbox._destination;
    -- A destination that was dropped comes back with default settings. It keeps its former id, and
    -- so its done entries.
    DELETE FROM outbox._destination
    WHERE name = destination AND dropped RETURNING id INTO former_id;
    INSERT INTO outbox._destination (name, id)
    VALUES (destination, coalesce(former_id, nextval('outbox._destination_id_seq')))
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        PERFORM outbox._write_audit('create_destination', NULL, NULL, ARRAY[NULL::bigint],
                                    destination);
    END IF;
END $$;

CREATE FUNCTION outbox.create_destination(destination text) RETURNS void
LANGUAGE sql AS $$
SELECT outbox._create_destination_as(current_user, destination)
$$;
COMMENT ON FUNCTION outbox.create_destination IS
    'Creates a destination with default settings, unless it exists.';
