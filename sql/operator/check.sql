-- A row for each thing that is wrong with the stored outbox. It reads every id, and locks nothing.
CREATE FUNCTION outbox.check() RETURNS TABLE (problem text, detail text, remedy text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
SELECT 'sequence behind', format('%s is at %s, but a row has %s', sequence, drawn, stored),
       'If a restore or a logical replica is still copying, wait for it. Then run outbox.repair().'
FROM outbox._sequences WHERE stored > drawn
UNION ALL
SELECT 'sequence out of order', 'outbox._message_id_seq must count upwards with CACHE 1',
       'Run outbox.repair().'
FROM pg_sequence
WHERE seqrelid = 'outbox._message_id_seq'::regclass AND (seqincrement < 0 OR seqcache > 1)
$$;
COMMENT ON FUNCTION outbox.check IS 'Lists what is wrong with the stored outbox; nothing if all is well.';
