-- The functions that each role may call, and the views that it may read.
CREATE FUNCTION outbox._rights() RETURNS TABLE (role text, objects name[])
LANGUAGE sql IMMUTABLE AS $$
VALUES
    ('outbox_writer', '{enqueue, enqueue_bytes, receive, begin_request, finish_request,
                        adopt, unadopt, version}'::name[]),
    ('outbox_worker', '{claim, probe, exchange, wait, ack, fail, postpone, block, release, defer,
                        settle, extend, report_blocks, housekeep, last_polled, check,
                        stats, destinations, version}'),
    ('outbox_operator', '{create_destination, configure, drop_destination, reopen, discard, erase,
                          replay, set_aside, housekeep, last_polled, check, repair,
                          entries, pending, blocked, activity, audit, stats, destinations, version}'),
    ('outbox_monitor', '{check, stats, destinations, version}')
$$;
