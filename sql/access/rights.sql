-- The functions and views that each kind of access gives. Two rows are special. "owner" cannot be
-- given with outbox.allow. "public" lists the helpers that every role may execute, because views,
-- triggers and public functions call them with the caller's rights.
CREATE FUNCTION outbox._rights() RETURNS TABLE (access text, objects name[])
LANGUAGE sql IMMUTABLE AS $$
VALUES
    ('writer', '{enqueue, enqueue_bytes, replace, replace_bytes, cancel,
                 receive, begin_request, finish_request, forget_request,
                 adopt, unadopt, enqueued, version, _everywhere_writer}'::name[]),
    ('worker', '{claim, probe, exchange, wait, ack, fail, postpone, block, release, defer,
                 settle, extend, report_blocks, housekeep, last_polled, check, version, stats,
                 destinations, report_outage, follow_endpoints, require_endpoint,
                 report_endpoint, endpoint_totals, begin_printing, keep_printing, end_printing,
                 is_draining, _everywhere_worker}'),
    ('operator', '{create_destination, configure, drop_destination, reopen, discard, erase,
                   purge, replay, backfill, set_aside, subscribe, unsubscribe, housekeep,
                   last_polled, check, repair, version, entries, pending, blocked, activity,
                   audit, stats, destinations, permissions, subscriptions, failing, failures,
                   failures_of, groups_of, retry_now, unchanged, risks, amend, amend_bytes,
                   set_ttl, backfill_any, subscribe_with_history, endpoints, endpoint_entries,
                   endpoint_totals, default_settings, waiting_behind, _everywhere_operator}'),
    ('endpoints', '{set_endpoint, remove_endpoint, endpoints, endpoint_entries, configure, reopen,
                    replay, version, _everywhere_endpoints}'),
    ('monitor', '{check, version, stats, destinations, endpoint_totals, _everywhere_monitor}'),
    ('owner', '{allow, disallow, reset, version, permissions}'),
    ('public', '{_allowed_destinations, _hidden_destinations, _enqueue, _replace, _cancel,
                 _failure_hash, _polled_at, _poll_id, _base_type, _is_text, _holder, status_line,
                 _backfill_as, _check_as, _configure_as, _create_destination_as, _discard_as,
                 _drop_destination_as, _erase_as, _failures_of_as, _housekeep_as, _last_polled_as,
                 _purge_as, _reopen_as, _repair_as, _replay_as, _retry_now_as, _risks_as,
                 _set_aside_as, _subscribe_as, _unchanged_as, _unsubscribe_as,
                 _amend_as, _set_ttl_as, _subscribe_with_history_as, _set_endpoint_as,
                 _remove_endpoint_as, _endpoint_entries_as, _endpoints_with_entries,
                 _waiting_behind_as, _enqueued_as, _is_foreign_insert}')
$$;

-- These functions are never called. The right to execute one of them is a marker: the role has that
-- kind of access to all destinations, or in the case of "endpoints" to all endpoints.
--
-- A confined role has the same grants on the public functions as any other role, so something else
-- must tell the two apart. Rows of _permission cannot do that alone. If rows restricted access, a
-- confined role would be allowed everything once the rows were lost. If all access needed a row, a
-- test cleaner that empties every table would lock the application out.
CREATE FUNCTION outbox._everywhere_writer() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION outbox._everywhere_worker() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION outbox._everywhere_operator() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION outbox._everywhere_endpoints() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION outbox._everywhere_monitor() RETURNS void LANGUAGE sql AS '';

-- The narrowest kind of access that includes a function or view.
CREATE FUNCTION outbox._least_access(used name) RETURNS text LANGUAGE sql IMMUTABLE AS $$
SELECT coalesce((
    SELECT access
    FROM unnest('{monitor, writer, worker, operator, endpoints}'::text[])
         WITH ORDINALITY AS kind (access, place)
    JOIN outbox._rights() USING (access)
    WHERE used = ANY (objects) ORDER BY place LIMIT 1), 'operator')
$$;
