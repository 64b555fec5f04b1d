-- Records for _served_at that a worker has asked.
CREATE FUNCTION outbox._note_poll(for_destination int) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_note_poll';
