CREATE VIEW outbox.failures AS SELECT * FROM outbox.failures_of();
COMMENT ON VIEW outbox.failures IS 'The blocked and the retrying entries, grouped by failure.';
