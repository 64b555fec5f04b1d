-- Wakes the waiting workers when this transaction ends.
CREATE FUNCTION outbox._wake(destination_id int) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'outbox_wake';

-- Takes the library's shared memory now, so that a server with none to spare fails here and not in
-- an enqueue.
SELECT outbox._wake(0);
