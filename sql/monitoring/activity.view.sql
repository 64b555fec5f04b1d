CREATE VIEW outbox.activity AS
SELECT d.name AS destination,
       step.at,
       (SELECT coalesce(sum(bit_count(mask::bit(64))), 0)::float8 / 15 FROM outbox._receipt
        WHERE destination_id = d.id
          AND settled_at >= step.at - interval '15 s'
          AND settled_at < step.at) AS settled_per_second,
       (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY latency) FROM (
            SELECT (SELECT extract(epoch FROM settled_at - greatest(m.created_at, m.not_before))
                    FROM outbox._message m
                    WHERE m.id = (bucket << 6) + (64 - position(B'1' IN mask::bit(64)))) AS latency
            FROM outbox._receipt
            WHERE destination_id = d.id
              AND settled_at >= step.at - interval '15 s' AND settled_at < step.at
            ORDER BY settled_at LIMIT 50) sample) AS latency_seconds
FROM outbox._settings d,
     (SELECT statement_timestamp() - n * interval '15 s' AS at FROM generate_series(0, 40) n) step
WHERE NOT d.dropped
  AND (SELECT outbox._hidden_destinations(current_user, '{activity}'))[d.id] IS NOT TRUE
ORDER BY 1, 2;
COMMENT ON VIEW outbox.activity IS
    'The last ten minutes in steps of 15 s: entries done or discarded, and the median time to '
    'that in a sample.';
