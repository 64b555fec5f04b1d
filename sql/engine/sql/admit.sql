-- Draws an id and queues it; the caller stores the message.
CREATE FUNCTION outbox._admit(destination_id int, ordered_key text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint;
BEGIN
    PERFORM outbox._require_sound();
    PERFORM outbox._keep_destination(name) FROM outbox._destination WHERE id = destination_id;
    entry_id := outbox._draw_id();
    INSERT INTO outbox._ready (id, lane, destination_id)
    VALUES (entry_id, outbox._lane_of(entry_id, ordered_key, NULL), destination_id);
    RETURN entry_id;
END $$;
