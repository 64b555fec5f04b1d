-- Like _admit, for an entry that is due later. The caller has reserved the destination.
CREATE FUNCTION outbox._admit_later(destination_id int, due timestamptz) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    entry_id bigint := outbox._draw_id();
BEGIN
    PERFORM outbox._schedule(destination_id, entry_id, due);
    RETURN entry_id;
END $$;
