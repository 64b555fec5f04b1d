CREATE VIEW outbox._backlog AS
SELECT d.id, d.name AS destination,
       (ready.entries + leased.entries + parked.entries - blocked.holding - gone.entries)::bigint
           AS pending,
       blocked.entries AS blocked,
       oldest.age AS oldest_pending_age,
       leased.unexpired - gone.unexpired AS leased,
       d.paused,
       blocked.holding,
       -- The time since which some entry has been available to a claim.
       least(longest_due.due_at,
             (SELECT created_at FROM outbox._message WHERE id = coalesce(
                 (SELECT id FROM outbox._moved WHERE position = ready.first_id), ready.first_id)))
           AS claimable_since,
       blocked.since_last_settled AS blocked_in_a_row,
       d.is_endpoint
FROM outbox._settings d,
LATERAL (
    SELECT count(*) AS entries, min(id) AS first_id FROM outbox._ready WHERE destination_id = d.id
) ready,
LATERAL (
    SELECT coalesce(sum(cardinality(ids)), 0) AS entries,
           coalesce(sum(cardinality(ids)) FILTER (WHERE expires_at > statement_timestamp()), 0)
               AS unexpired,
           min(ids[1]) AS first_id
    FROM outbox._lease WHERE destination_id = d.id
) leased,
LATERAL (
    SELECT coalesce(sum(cardinality(ids)), 0) AS entries
    FROM outbox._parked WHERE destination_id = d.id
) parked,
LATERAL (
    SELECT count(*) AS entries, count(*) FILTER (WHERE holds) AS holding,
           count(*) FILTER (WHERE blocked_at > (
               SELECT coalesce(max(settled_at), '-infinity') FROM outbox._receipt
               WHERE destination_id = d.id)) AS since_last_settled
    FROM outbox._state WHERE status = 'blocked' AND destination_id = d.id
) blocked,
-- The entries that have left the queue, although a lane or a lease still lists them.
LATERAL (
    SELECT count(*) AS entries,
           count(*) FILTER (WHERE (SELECT expires_at FROM outbox._lease WHERE lease_id = i.lease_id)
                                  > statement_timestamp()) AS unexpired
    FROM outbox._intent i WHERE destination_id = d.id AND action IN ('unpark', 'withdraw')
) gone,
-- Finding the oldest pending entry must not read every entry. Positions increase with time, so the
-- candidates are the first entry of each place where open entries wait. Unordered entries that have
-- a _state are all candidates, since their not_before may differ from the order of positions.
LATERAL (
    SELECT ARRAY(SELECT id FROM outbox._state
                 WHERE status = 'open' AND destination_id = d.id AND lane < 0) AS unordered,
           (SELECT min(id) FROM outbox._state
            WHERE status = 'open' AND destination_id = d.id AND lane >= 0) AS first_ordered
) in_trouble,
LATERAL (
    SELECT min(first_id) AS first_id, min(due_at) AS due_at
    FROM (SELECT first_id, due_at FROM outbox._lane
          WHERE destination_id = d.id AND due_at <= statement_timestamp()
          ORDER BY due_at LIMIT 1) lane
) longest_due,
LATERAL (
    -- A chunk may begin with a blocked entry that holds its key, and such an entry is not pending.
    -- So read one more chunk than there are such entries.
    -- The entries are sorted first, so that only those up to the answer are looked up in _state.
    SELECT (SELECT entry
            FROM (SELECT unnest(ids) AS entry
                  FROM (SELECT ids FROM outbox._parked WHERE destination_id = d.id AND lane >= 0
                        ORDER BY first_id LIMIT blocked.holding + 1) chunk
                  ORDER BY entry OFFSET 0) sorted
            WHERE NOT EXISTS (
                SELECT FROM outbox._state WHERE holds AND id = coalesce(
                    (SELECT id FROM outbox._moved WHERE position = entry), entry) OFFSET 0)
            ORDER BY entry LIMIT 1) AS first_id
) waiting,
LATERAL (
    SELECT (SELECT clock_timestamp() - min(due)
            -- An entry enqueued while the clock was ahead has a future created_at, but is still
            -- due.
            FROM outbox._message m,
                 greatest(least(m.created_at, statement_timestamp()), m.not_before) AS due
            WHERE due <= clock_timestamp()
              AND NOT EXISTS (SELECT FROM outbox._state
                              WHERE id = m.id AND status <> 'open' OFFSET 0)
              AND m.id = ANY (in_trouble.unordered || ARRAY(
                  SELECT coalesce((SELECT id FROM outbox._moved WHERE position = first), first)
                  FROM unnest(ARRAY[ready.first_id, leased.first_id, in_trouble.first_ordered,
                                    longest_due.first_id, waiting.first_id]) AS first))) AS age
) oldest
WHERE NOT d.dropped;
COMMENT ON VIEW outbox._backlog IS 'Private. What waits for each destination.';
