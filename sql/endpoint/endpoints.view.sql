CREATE VIEW outbox.endpoints AS
SELECT s.destination, e.shown_url AS url, e.secrets, s.state,
       CASE WHEN s.paused AND f.has_disabled
            THEN format('disabled after %s; nothing is sent until it is resumed', f.reason)
            ELSE s.summary END AS summary,
       s.paused, s.pending, s.blocked, s.retrying, s.oldest_pending_age,
       f.since AS failing_since, f.last_at AS last_failed_at, f.reason AS last_failure
FROM outbox._stats s
-- As in the view entries, the hidden destinations are filtered out of each table separately.
JOIN (SELECT destination_id, revision, shown_url, cardinality(signing_secrets) AS secrets
      FROM outbox._endpoint) e ON e.destination_id = s.id
    AND (SELECT outbox._hidden_destinations(current_user, '{endpoints}'))[e.destination_id]
        IS NOT TRUE
LEFT JOIN outbox._endpoint_failure f ON (f.destination_id, f.revision) = (s.id, e.revision)
    AND (SELECT outbox._hidden_destinations(current_user, '{endpoints}'))[f.destination_id]
        IS NOT TRUE
WHERE (SELECT outbox._hidden_destinations(current_user, '{endpoints}'))[s.id] IS NOT TRUE;
COMMENT ON VIEW outbox.endpoints IS 'Each customer''s endpoint with its state, and without secrets.';

CREATE VIEW outbox.endpoint_totals AS
SELECT known.endpoints, known.paused, busy.down, busy.pending, busy.leased, busy.blocked,
       busy.retrying, busy.oldest_pending_age, expired.entries AS expired, served_at,
       CASE WHEN is_unserved THEN 'unserved' ELSE 'flowing' END AS state,
       format('%s%s in all, of which %s down and %s paused',
              CASE WHEN is_unserved THEN 'no relay serves endpoints; ' END,
              known.endpoints, busy.down, known.paused) AS summary
FROM (SELECT count(*) AS endpoints, count(*) FILTER (WHERE paused) AS paused, min(id) AS any_id
      FROM outbox._destination WHERE is_endpoint AND NOT dropped) known,
LATERAL (SELECT served_at, state FROM outbox._stats WHERE id = any_id) any_one,
(SELECT count(*) FILTER (WHERE state = 'down') AS down,
        coalesce(sum(pending), 0)::bigint AS pending, coalesce(sum(leased), 0)::bigint AS leased,
        coalesce(sum(blocked), 0)::bigint AS blocked, coalesce(sum(retrying), 0)::bigint AS retrying,
        -- Entries that wait for their customer are left out, so that an alert on this age is about
        -- the relays alone.
        max(oldest_pending_age) FILTER (WHERE state IN ('unserved', 'stalled')) AS oldest_pending_age,
        bool_or(state = 'unserved') AS has_unserved
 FROM outbox._stats WHERE id = ANY ((SELECT outbox._endpoints_with_entries())::int[])) busy,
(SELECT coalesce(sum(entries), 0)::bigint AS entries FROM outbox._expired_count
 WHERE (SELECT is_endpoint FROM outbox._destination WHERE id = destination_id LIMIT 1)) expired,
LATERAL (SELECT any_one.state = 'unserved' OR has_unserved IS TRUE AS is_unserved) verdict
WHERE (SELECT outbox._hidden_destinations(current_user, '{endpoint_totals}')) IS NULL;
COMMENT ON VIEW outbox.endpoint_totals IS
    'One row for all endpoints together, if there are any. Its cost follows those with entries.';
