-- The first few items of a list, for a sentence.
CREATE FUNCTION outbox._some_of(items text[]) RETURNS text LANGUAGE sql STABLE AS $$
SELECT array_to_string(items[1:10], ', ')
       || CASE WHEN cardinality(items) > 10 THEN format(' and %s more', cardinality(items) - 10)
               ELSE '' END
$$;

CREATE FUNCTION outbox._risks_as(
    caller outbox._caller, action text, ids bigint[], restart_wait boolean
) RETURNS TABLE (risk text, entries bigint, meaning text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    own bigint[] := outbox._allowed_ids(caller, 'risks', ids);
    removes boolean := action IN ('discard', 'erase', 'purge');
BEGIN
    PERFORM outbox._require('action', action), outbox._require('ids', ids);
    IF action NOT IN ('reopen', 'retry_now', 'replay', 'backfill', 'amend', 'set_aside')
       AND NOT removes THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('%L is no action on entries', left(action, 80));
    END IF;
    RETURN QUERY
    WITH chosen AS MATERIALIZED (
        SELECT id, position, destination, key, status, blocked_cause, leased_until, copied_by,
               idempotency_key, attempts > 0 OR last_failure IS NOT NULL AS was_sent,
               outbox._is_ordered(key, not_before) AS is_ordered,
               created_at < now() - (SELECT outbox._duration(retention) FROM outbox._settings
                                     WHERE name = destination) AS is_old,
               (SELECT holds FROM outbox._state WHERE id = e.id) IS TRUE AS holds
        FROM outbox.entries e WHERE id = ANY (own)
          -- A purge still delivers waiting tombstones, so it puts them at no risk.
          AND (action <> 'purge' OR id NOT IN (SELECT unnest(outbox._waiting_tombstones(own))))
    ), twinned AS (
        SELECT id, twin_id, twin_may_be_gone FROM outbox.blocked
        WHERE id = ANY (own) AND action IN ('reopen', 'discard')
    ), copies AS MATERIALIZED (
        -- The copies that the action leaves as they are.
        SELECT c.id, c.original_id, e.status FROM outbox._copy c, LATERAL (
            SELECT status FROM outbox.entries WHERE id = c.id AND NOT erased OFFSET 0) e
        WHERE action IN ('erase', 'amend') AND c.original_id = ANY (own)
          AND c.id NOT IN (SELECT unnest(own))
    ), behind_blocked AS MATERIALIZED (
        SELECT id FROM (SELECT destination, key, array_agg(id) AS ids,
                               array_agg(position) AS positions
                        FROM chosen WHERE is_ordered AND action = 'reopen' GROUP BY 1, 2) lane,
        LATERAL (
            SELECT min(position) AS oldest FROM (
                SELECT id, position FROM outbox.entries e
                WHERE (e.key, e.destination, status) = (lane.key, lane.destination, 'blocked')
                  AND outbox._is_ordered(key, not_before) OFFSET 0) other
            WHERE id NOT IN (SELECT unnest(own))) blocked,
        unnest(lane.ids, lane.positions) AS entry (id, position)
        WHERE position > oldest
    ), overtaken AS MATERIALIZED (
        SELECT id FROM (SELECT destination, key, array_agg(id) AS ids,
                               array_agg(position) AS positions
                        FROM chosen WHERE is_ordered AND action IN ('reopen', 'replay')
                        GROUP BY 1, 2) lane,
        LATERAL (
            SELECT max(position) AS furthest FROM (
                SELECT id, position FROM outbox.entries e
                WHERE (e.key, e.destination) = (lane.key, lane.destination)
                  AND (status = 'done' OR (status = 'open' AND action = 'replay'))
                  AND outbox._is_ordered(key, not_before)
                  AND copied_by IS DISTINCT FROM 'replay' OFFSET 0) other
            WHERE id NOT IN (SELECT unnest(own))) newest,
        unnest(lane.ids, lane.positions) AS entry (id, position)
        WHERE position < furthest
    )
    SELECT * FROM (VALUES
        ('twin', (SELECT count(twin_id) FROM twinned WHERE action = 'reopen'),
         'the application has enqueued the operation again, so it is sent twice'),
        ('sent_again', (SELECT count(twin_id) FROM twinned WHERE action = 'discard'),
         (SELECT 'the application has enqueued the operation again: '
                 || outbox._some_of(array_agg(id || ' as ' || twin_id ORDER BY id))
          FROM twinned WHERE twin_id IS NOT NULL)),
        ('hides_twin',
         (SELECT count(*) FROM chosen
          WHERE action = 'purge' AND status IN ('open', 'done') AND EXISTS (
              SELECT FROM outbox.entries other
              WHERE (other.idempotency_key, other.destination, other.status)
                    = (chosen.idempotency_key, chosen.destination, 'blocked')
                AND other.id NOT IN (SELECT unnest(own)) OFFSET 0)),
         'the twin of a blocked entry, which can then be reopened and sent twice without a warning'),
        ('older_is_blocked',
         (SELECT count(*) FROM chosen
          WHERE action = 'reopen' AND is_ordered AND (id IN (TABLE behind_blocked)) IS TRUE),
         'behind an older blocked entry of the key: under hold it still waits, under pass it '
         'overtakes'),
        ('behind_live_copies',
         (SELECT count(*) FROM chosen WHERE action = 'backfill' AND is_ordered),
         'will arrive after any younger copies of the key; a subscription with history keeps the '
         'order'),
        ('several_destinations',
         (SELECT count(*) FROM chosen WHERE action IN ('replay', 'backfill')
          HAVING count(DISTINCT destination) > 1),
         (SELECT 'of several destinations: ' || outbox._some_of(array_agg(DISTINCT destination))
                 COLLATE "default" FROM chosen)),
        ('copies_wait',
         (SELECT count(DISTINCT original_id) FROM copies
          WHERE action = 'amend' AND status IN ('open', 'blocked')),
         (SELECT 'these waiting copies keep the old payload unless they are amended too: '
                 || outbox._some_of(array_agg(id::text ORDER BY id))
          FROM copies WHERE status IN ('open', 'blocked'))),
        ('may_be_known', (SELECT count(*) FROM chosen WHERE action = 'amend' AND was_sent),
         'sent before under the same message id; if that send has arrived, an inbox drops the new '
         'payload'),
        ('twin_may_be_gone',
         (SELECT count(*) FROM twinned
          WHERE action = 'reopen' AND twin_may_be_gone AND twin_id IS NULL),
         'older than the retention, so a twin may have been delivered and removed'),
        ('overtaken', (SELECT count(*) FROM overtaken),
         'will arrive after younger ones of the key'),
        ('may_be_overtaken',
         (SELECT count(*) FROM (
              SELECT id FROM chosen WHERE action = 'reopen' AND is_ordered AND is_old AND NOT holds
              EXCEPT TABLE overtaken) old),
         'older than the retention, so younger ones of the key may have arrived and been removed'),
        ('wait_is_over',
         (SELECT count(*) FROM chosen
          WHERE action = 'reopen' AND blocked_cause = 'waited' AND restart_wait IS NOT TRUE),
         'blocked again by the next "not yet", unless the wait is restarted'),
        ('replayed_before',
         (SELECT count(*) FROM chosen WHERE action = 'replay' AND (copied_by = 'replay' OR EXISTS (
              SELECT FROM outbox._copy WHERE original_id = chosen.id AND cause = 'replay'
              OFFSET 0))),
         'replayed before'),
        ('never_sent',
         (SELECT count(*) FROM chosen WHERE removes AND status IN ('open', 'blocked'))
         - (SELECT count(twin_id) FROM twinned WHERE action = 'discard'),
         'not delivered, and never will be'),
        ('deletion_never_sent',
         (SELECT count(*) FROM unnest(outbox._waiting_tombstones(own))
          WHERE action IN ('discard', 'erase')),
         'a tombstone, so the destination will keep what it should delete'),
        ('frees_key', (SELECT count(*) FROM chosen WHERE removes AND holds),
         'the younger entries of the key go on without it'),
        ('under_way', (SELECT count(leased_until) FROM chosen WHERE removes),
         'being sent now, and may still arrive'),
        ('several_keys',
         (SELECT count(key) FROM chosen
          WHERE action IN ('erase', 'purge') HAVING count(DISTINCT key) > 1),
         (SELECT format('of %s different keys, from %s to %s', count(DISTINCT key),
                        to_json(left(min(key), 80)), to_json(left(max(key), 80))) COLLATE "default"
          FROM chosen WHERE action IN ('erase', 'purge'))),
        ('has_copies',
         (SELECT count(DISTINCT original_id) FROM copies WHERE action = 'erase'),
         'copied elsewhere, where only purge reaches')
    ) AS found (risk, entries, meaning)
    WHERE entries > 0;
END $$;

CREATE FUNCTION outbox.risks(action text, ids bigint[], restart_wait boolean DEFAULT false)
RETURNS TABLE (risk text, entries bigint, meaning text)
LANGUAGE sql STABLE AS $$
SELECT * FROM outbox._risks_as(current_user, action, ids, restart_wait)
$$;
COMMENT ON FUNCTION outbox.risks IS
    'What somebody should know before taking that action on these entries. It changes nothing.';
