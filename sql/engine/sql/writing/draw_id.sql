-- The next entry's id.
CREATE FUNCTION outbox._draw_id() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    -- Before the id is drawn, or a bookmark's fence would not hold.
    own xid8 := pg_current_xact_id();
    passed bigint := pg_sequence_last_value('outbox._high_water');
    id bigint := nextval('outbox._message_id_seq');
BEGIN
    IF id <= passed THEN
        -- The sequence was turned back.
        PERFORM outbox._invalidate_caches(), outbox._require_sound(),
                setval('outbox._high_water', id - 1);
    END IF;
    RETURN id;
END $$;
