CREATE VIEW outbox._stripped AS
SELECT FROM outbox._objects
WHERE name = '_rights' AND has_function_privilege('public', oid, 'EXECUTE');
COMMENT ON VIEW outbox._stripped IS 'Private. Has rows if a restore has left out all rights.';
