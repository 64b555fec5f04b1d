-- Draws the id for a new entry. It is one expression, so that the planner inlines it.
--
-- The transaction must get its xid before it draws the id. A cursor's fence relies on that order;
-- see ../cursor/low_water.sql.
--
-- _high_water follows the ids, so an id that is not above it shows that the sequence was set back.
-- It stands on the left, to be read before the draw. Afterwards it could hold a later writer's id.
-- Looking for stored ids above the sequence instead would cost 4% of the commits.
CREATE FUNCTION outbox._draw_id() RETURNS bigint LANGUAGE sql AS $$
SELECT CASE WHEN pg_current_xact_id() IS NOT NULL
                 AND pg_sequence_last_value('outbox._high_water')
                     >= nextval('outbox._message_id_seq')
            THEN outbox._restart_cursors()
            ELSE setval('outbox._high_water', currval('outbox._message_id_seq')) END
$$;

-- Called when the id just drawn shows that the sequence was set back. Such an id may be below some
-- cursor's low-water mark. Returns the id, or the next if an entry has it as its id or position.
--
-- Raises an error if a stored id is higher. The new generation then makes every writer check the
-- tables before it draws, so later calls are refused without moving the sequence on.
CREATE FUNCTION outbox._restart_cursors() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint := currval('outbox._message_id_seq');
BEGIN
    PERFORM outbox._invalidate_caches(), outbox._require_sound(),
            setval('outbox._high_water', drawn);
    IF EXISTS (SELECT FROM outbox._message WHERE id = outbox._entry_at(drawn)) THEN
        RETURN outbox._draw_id();
    END IF;
    RETURN drawn;
END $$;
