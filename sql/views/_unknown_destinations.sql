CREATE VIEW outbox._unknown_destinations AS
SELECT destination_id AS id FROM outbox._queue
UNION SELECT destination_id FROM outbox._state WHERE status = 'blocked'
EXCEPT SELECT id FROM outbox._settings;
COMMENT ON VIEW outbox._unknown_destinations IS
    'Private. Destinations that have entries and no row.';
