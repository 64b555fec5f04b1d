CREATE VIEW outbox.pending AS
SELECT * FROM outbox.entries
WHERE status = 'open' AND id >= (SELECT least(
    (SELECT min((SELECT min(id) FROM outbox._ready WHERE destination_id = d.id))
     FROM outbox._settings d),
    (SELECT min(ids[1]) FROM outbox._lease),
    (SELECT min(first_id) FROM outbox._parked)))
  -- Always true. The planner takes a range with one unknown end for a third of all entries.
  AND id <= (SELECT max(id) FROM outbox._message);
COMMENT ON VIEW outbox.pending IS
    'The open entries. It skips what is older than every waiting entry.';
