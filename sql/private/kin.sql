-- The functions whose rights count for this one. Whoever may claim from a destination may do all
-- of a worker's work there.
CREATE FUNCTION outbox._kin(used name) RETURNS name[] LANGUAGE sql IMMUTABLE AS $$
SELECT CASE WHEN used IN ('claim', 'wait', 'report_blocks') THEN '{claim, probe, exchange}'
            ELSE ARRAY[used] END
$$;
