-- Keeps a bookmark for this connection's next call.
CREATE FUNCTION outbox._save_bookmark(for_destination int, mark outbox._bookmark) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    mark.author := pg_current_xact_id_if_assigned();
    PERFORM set_config('outbox.bookmark_' || for_destination, to_json(mark)::text, false);
END $$;
