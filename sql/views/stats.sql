CREATE VIEW outbox.stats AS
SELECT d.name AS destination,
       (ready.entries + leased.entries + parked.entries - blocked.holding)::bigint AS pending,
       blocked.entries AS blocked,
       -- Ids follow time, so the oldest entry is the first of one of the places where open entries are.
       (SELECT clock_timestamp() - min(greatest(m.created_at, m.not_before)) FROM outbox._message m WHERE m.id = ANY (ARRAY[
           ready.first_id,
           leased.first_id,
           (SELECT min(s.id) FROM outbox._state s WHERE s.status = 'open' AND s.destination_id = d.id),
           (SELECT l.first_id FROM outbox._lane l
            WHERE l.destination_id = d.id AND l.due_at <= statement_timestamp() ORDER BY l.due_at LIMIT 1),
           (SELECT min((SELECT min(entry) FROM unnest(p.ids) AS entry
                        WHERE NOT EXISTS (SELECT FROM outbox._state s WHERE s.id = entry AND s.holds OFFSET 0)))
            FROM (SELECT ids FROM outbox._parked WHERE destination_id = d.id AND lane >= 0
                  ORDER BY first_id LIMIT blocked.holding + 1) p)
       ])) AS oldest_pending_age,
       leased.entries AS leased,
       d.paused
FROM outbox._settings d,
LATERAL (SELECT count(*) AS entries, min(id) AS first_id FROM outbox._ready WHERE destination_id = d.id) ready,
LATERAL (SELECT coalesce(sum(cardinality(ids)), 0) AS entries, min(ids[1]) AS first_id
         FROM outbox._lease WHERE destination_id = d.id) leased,
LATERAL (SELECT coalesce(sum(cardinality(ids)), 0) AS entries FROM outbox._parked WHERE destination_id = d.id) parked,
LATERAL (SELECT count(*) AS entries, count(*) FILTER (WHERE holds) AS holding
         FROM outbox._state WHERE status = 'blocked' AND destination_id = d.id) blocked
WHERE NOT d.dropped;
COMMENT ON VIEW outbox.stats IS 'The backlog of each destination. Its cost follows the open entries, not the done ones.';
