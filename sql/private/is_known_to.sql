-- Whether a destination has this entry, its original, or another copy of that, and not discarded.
CREATE FUNCTION outbox._is_known_to(for_destination int, entry_id bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    first_id bigint := coalesce((SELECT min(original_id) FROM (
        SELECT original_id FROM outbox._copy WHERE id = entry_id OFFSET 0) ancestor), entry_id);
BEGIN
    RETURN EXISTS (
        SELECT FROM outbox._message m
        WHERE id = ANY (first_id || ARRAY(SELECT id FROM outbox._copy WHERE original_id = first_id))
          AND destination_id = for_destination
          AND NOT EXISTS (SELECT FROM outbox._state WHERE id = m.id AND status = 'discarded'));
END $$;
