-- The generation as _verified keeps it. A dump carries that sequence, so the server is in it too.
CREATE FUNCTION outbox._shared_generation(generation text) RETURNS bigint LANGUAGE sql STABLE AS $$
SELECT hashtextextended(concat_ws(' ', generation, current_database(),
                                  extract(epoch FROM pg_postmaster_start_time())) COLLATE "C", 0)
$$;
