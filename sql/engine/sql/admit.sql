-- Draws an id and queues it; the caller stores the message.
CREATE FUNCTION outbox._admit(destination_id int, key text, not_before timestamptz)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint;
BEGIN
    PERFORM outbox._require_sound();
    PERFORM outbox._keep_destination(name) FROM outbox._destination WHERE id = destination_id;
    entry_id := outbox._draw_id();
    IF not_before > clock_timestamp() THEN
        PERFORM outbox._schedule(destination_id, entry_id, not_before);
    ELSE
        INSERT INTO outbox._ready (id, lane, destination_id)
        VALUES (entry_id, outbox._lane_of(entry_id, key, not_before), destination_id);
    END IF;
    RETURN entry_id;
END $$;
