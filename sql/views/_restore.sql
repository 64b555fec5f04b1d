CREATE VIEW outbox._restore AS SELECT;
COMMENT ON VIEW outbox._restore IS 'Private. Only something to lock, for whoever loads rows.';
