CREATE VIEW outbox.stats AS
SELECT d.name AS destination,
       (ready.entries + leased.entries + parked.entries - blocked.holding)::bigint AS pending,
       blocked.entries AS blocked,
       -- Ids follow time, so the oldest entry is the first of one of the places where open entries are,
       -- or one in trouble that may have been scheduled.
       (SELECT clock_timestamp() - min(due)
        FROM outbox._message m, greatest(m.created_at, m.not_before) AS due
        WHERE due <= clock_timestamp() AND m.id = ANY (ARRAY(
           SELECT s.id FROM outbox._state s WHERE s.status = 'open' AND s.destination_id = d.id AND s.lane < 0
        ) || ARRAY[
           ready.first_id,
           leased.first_id,
           (SELECT min(s.id) FROM outbox._state s WHERE s.status = 'open' AND s.destination_id = d.id AND s.lane >= 0),
           (SELECT l.first_id FROM outbox._lane l
            WHERE l.destination_id = d.id AND l.due_at <= statement_timestamp() ORDER BY l.due_at LIMIT 1),
           (SELECT min((SELECT min(entry) FROM unnest(p.ids) AS entry
                        WHERE NOT EXISTS (SELECT FROM outbox._state s WHERE s.id = entry AND s.holds OFFSET 0)))
            FROM (SELECT ids FROM outbox._parked WHERE destination_id = d.id AND lane >= 0
                  ORDER BY first_id LIMIT blocked.holding + 1) p)
       ])) AS oldest_pending_age,
       leased.unexpired AS leased,
       d.paused
FROM outbox._settings d,
LATERAL (SELECT count(*) AS entries, min(id) AS first_id FROM outbox._ready WHERE destination_id = d.id) ready,
LATERAL (SELECT coalesce(sum(cardinality(ids)), 0) AS entries, min(ids[1]) AS first_id,
                coalesce(sum(cardinality(ids)) FILTER (WHERE expires_at > statement_timestamp()), 0) AS unexpired
         FROM outbox._lease WHERE destination_id = d.id) leased,
LATERAL (SELECT coalesce(sum(cardinality(ids)), 0) AS entries FROM outbox._parked WHERE destination_id = d.id) parked,
LATERAL (SELECT count(*) AS entries, count(*) FILTER (WHERE holds) AS holding
         FROM outbox._state WHERE status = 'blocked' AND destination_id = d.id) blocked
WHERE NOT d.dropped;
COMMENT ON VIEW outbox.stats IS 'The backlog of each destination. Its cost follows the open entries, not the done ones.';
