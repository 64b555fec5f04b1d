-- Refuses a stricter or read-only transaction.
CREATE FUNCTION outbox._require_read_committed() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_require_worker';
