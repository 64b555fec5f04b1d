CREATE VIEW outbox._broken_lanes AS
SELECT destination_id, lane
FROM outbox._lane l
FULL JOIN (SELECT destination_id, lane, min(first_id) AS first_id
           FROM outbox._parked GROUP BY 1, 2) p
    USING (destination_id, lane)
WHERE l.first_id IS DISTINCT FROM p.first_id
   OR (l.due_at IS NULL) <> EXISTS (SELECT FROM outbox._state WHERE id = l.first_id AND holds);
COMMENT ON VIEW outbox._broken_lanes IS 'Private. Lanes whose row does not match their entries.';
