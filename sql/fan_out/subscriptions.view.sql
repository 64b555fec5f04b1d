CREATE VIEW outbox.subscriptions WITH (security_barrier) AS
SELECT d.name AS destination, nullif(s.topic, '') AS topic, nullif(s.type, '') AS type,
       source.name AS source
FROM outbox._subscription s
JOIN outbox._settings d ON d.id = s.destination_id
JOIN outbox._settings source ON source.id = s.source_id,
outbox._allowed_destinations(current_user, '{subscriptions}') AS allowed
WHERE allowed IS NULL OR d.name = ANY (allowed) OR source.name = ANY (allowed);
COMMENT ON VIEW outbox.subscriptions IS 'Which destinations get copies of which entries.';
