CREATE VIEW outbox._stats AS
SELECT b.destination, b.pending, b.blocked, b.oldest_pending_age, b.leased, b.paused,
       seen.served_at, outage.since AS outage_since, outage.reason AS outage_reason,
       retrying.entries AS retrying,
       verdict.state,
       CASE verdict.state
           WHEN 'paused' THEN 'paused by an operator; nothing is sent until it is resumed'
           WHEN 'history' THEN 'nothing is sent until the history is copied; ' || coalesce(
               (SELECT 'that waits for these to end: ' || string_agg(description, ', ')
                FROM outbox._running WHERE name = ANY (history.awaited)),
               format('%s entries so far, by housekeeping', history.copied))
           WHEN 'unserved' THEN 'no relay serves it; ' || coalesce(
               'the last was seen at ' || to_char(seen.served_at, clock.format),
               'none was seen since the server started')
           WHEN 'down' THEN
               format('down since %s: %s', to_char(outage.since, clock.format), outage.reason)
           WHEN 'stalled' THEN 'stalled: entries are due, but no claim gets them; '
                               'look for an open transaction, and at outbox.check()'
           WHEN 'retrying' THEN format(
               'retrying %s of %s pending, most often after: %s', retrying.entries, b.pending,
               (SELECT outbox.status_line(last_failure) FROM outbox._state
                WHERE id = retrying.typical_id))
           WHEN 'slow' THEN format('waiting for the destination to confirm the %s being sent',
                                   b.leased)
           WHEN 'refused' THEN format('refused: nothing has got through since the last %s blocked',
                                      CASE b.blocked_in_a_row WHEN 1 THEN 'entry was'
                                           ELSE b.blocked_in_a_row || ' entries were' END)
           WHEN 'behind' THEN format('delivering, but behind: %s pending, the oldest for %s s',
                                     b.pending, round(extract(epoch FROM b.oldest_pending_age)))
           WHEN 'expiring' THEN format('entries have expired unsent, the last at %s',
                                       to_char(expired.last_at, clock.format))
           WHEN 'held' THEN format('flowing, except for the keys that %s blocked %s', b.holding,
                                   CASE b.holding WHEN 1 THEN 'entry holds' ELSE 'entries hold' END)
           ELSE 'flowing'
       END || CASE WHEN (SELECT current_setting('synchronous_standby_names') <> ''
                                AND NOT pg_is_in_recovery()
                                AND NOT EXISTS (SELECT FROM pg_stat_get_wal_senders()))
                   THEN '; commits wait for a synchronous standby, and none is connected'
                   ELSE '' END AS summary,
       retrying.topics AS retrying_topics,
       expired.entries AS expired,
       b.is_endpoint, b.id
FROM outbox._backlog b,
-- How long a destination may go without a poll before it counts as unserved. A relay polls about
-- once a second (grace). Other workers may sleep for 30 s while nothing is due (idle_grace).
(SELECT 'YYYY-MM-DD HH24:MI:SS TZ'::text AS format, interval '8 s' AS grace,
        interval '40 s' AS idle_grace, statement_timestamp() AS now,
        statement_timestamp() + interval '1 minute' AS future) clock,
LATERAL (
    -- Ignore times in the future. They were written while the clock was ahead.
    SELECT (SELECT at FROM outbox._polled_at(outbox._poll_id(b.id, b.is_endpoint)) AS at
            WHERE at < clock.future) AS served_at,
           EXISTS (SELECT FROM outbox._receipt WHERE destination_id = b.id
                   AND settled_at > clock.now - clock.grace AND settled_at < clock.future)
               AS is_moving
) seen,
LATERAL (
    SELECT min(since) AS since, (array_agg(reason ORDER BY expires_at DESC))[1] AS reason
    FROM (SELECT since, reason, expires_at FROM outbox._outage WHERE destination_id = b.id
          UNION ALL
          -- An endpoint's outage lasts through the break, and for as long as a probe may take.
          SELECT since, reason, least(next_call_at + interval '40 s', clock.now + interval '1 s')
          FROM outbox._endpoint_failure JOIN outbox._endpoint USING (destination_id, revision)
          WHERE b.is_endpoint AND destination_id = b.id AND next_call_at IS NOT NULL) report
    WHERE expires_at > clock.now AND expires_at < clock.future
) outage,
LATERAL (
    SELECT coalesce(sum(entries), 0)::bigint AS entries,
           (array_agg(first_id ORDER BY entries DESC))[1] AS typical_id,
           (array_remove(coalesce(array_agg(DISTINCT topic), '{}'), NULL))[1:100] AS topics
    FROM (SELECT count(*) AS entries, min(id) AS first_id, min(failed_topic) AS topic
          FROM outbox._state
          WHERE status = 'open' AND destination_id = b.id AND last_failure IS NOT NULL
          GROUP BY left(failure_hash, 11)) kind
) retrying,
LATERAL (
    SELECT coalesce(sum(entries), 0)::bigint AS entries, max(last_at) AS last_at
    FROM outbox._expired_count WHERE destination_id = b.id
) expired,
LATERAL (
    SELECT step, awaited, copied FROM (SELECT) one_row
    LEFT JOIN outbox._history ON destination_id = b.id AND step <> 'done'
) history,
LATERAL (
    SELECT CASE
        WHEN history.step IS NOT NULL THEN 'history'
        WHEN b.paused THEN 'paused'
        -- A standby cannot see the polls that workers make on the primary.
        WHEN NOT pg_is_in_recovery() AND coalesce(seen.served_at, '-infinity') < clock.now - CASE
            WHEN b.oldest_pending_age IS NULL THEN clock.idle_grace ELSE clock.grace END
        THEN 'unserved'
        WHEN outage.since IS NOT NULL THEN 'down'
        WHEN b.leased = 0 AND b.claimable_since < clock.now - clock.grace AND NOT seen.is_moving
        THEN 'stalled'
        WHEN retrying.entries > 0 THEN 'retrying'
        -- One or two blocked entries that hold their keys are told as 'held'.
        WHEN b.blocked_in_a_row > least(b.holding, 2) THEN 'refused'
        WHEN b.leased > 0 AND b.oldest_pending_age > clock.grace AND NOT seen.is_moving
        THEN 'slow'
        -- The oldest pending entry may be held, which says nothing about the others.
        WHEN CASE WHEN b.holding = 0 THEN b.oldest_pending_age
                  ELSE clock.now - b.claimable_since END > clock.grace AND seen.is_moving
        THEN 'behind'
        WHEN expired.last_at BETWEEN clock.now - interval '1 minute' AND clock.future
        THEN 'expiring'
        WHEN b.holding > 0 THEN 'held'
        ELSE 'flowing'
    END AS state
) verdict;
COMMENT ON VIEW outbox._stats IS 'Private. The rows of stats, whoever asks.';

CREATE VIEW outbox.stats AS
SELECT destination, pending, blocked, oldest_pending_age, leased, paused, served_at, outage_since,
       outage_reason, retrying, state, summary, retrying_topics, expired, is_endpoint
FROM outbox._stats
WHERE (SELECT outbox._hidden_destinations(current_user, '{stats}'))[id] IS NOT TRUE;
COMMENT ON VIEW outbox.stats IS
    'The backlog of each destination, and why it waits. Its cost follows the open entries.';
