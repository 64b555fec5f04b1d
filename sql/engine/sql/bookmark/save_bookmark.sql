-- Keeps a bookmark for this connection's next call.
CREATE FUNCTION outbox._save_cursor(for_destination int, cursor outbox._cursor) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    cursor.author := pg_current_xact_id_if_assigned();
    PERFORM set_config('outbox.cursor_' || for_destination, to_json(cursor)::text, false);
END $$;
