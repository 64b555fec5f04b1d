-- The native engine is installed by creating the functions of ../interface, and then replacing
-- those listed here with their C versions from the library. So each function's arguments and
-- contract are written only once, in ../interface.
DO $$
DECLARE
    as_owner CONSTANT text := 'SECURITY DEFINER SET search_path = pg_catalog, pg_temp';
    statement text;
BEGIN
    FOR statement IN
        SELECT format('CREATE OR REPLACE FUNCTION outbox.%I(%s) RETURNS %s LANGUAGE c %s AS %L, %L',
                      name, pg_get_function_arguments(function), pg_get_function_result(function),
                      options, 'MODULE_PATHNAME', 'outbox_' || ltrim(name, '_'))
        FROM (VALUES
            -- These two write to the tables directly, with no check of table privileges, so they
            -- need not run as the owner.
            ('enqueue', ''), ('enqueue_bytes', ''),
            ('claim', as_owner), ('probe', as_owner), ('wait', as_owner),
            ('exchange', as_owner || ' SET lock_timeout = "500 ms"'),
            ('_enqueue_twin', ''), ('_admit', ''), ('_move_to_end', ''),
            ('_add_to_lanes', ''), ('_remove_from_lanes', ''), ('_try_lock_lanes', ''),
            ('_reserve_destination', ''), ('_try_lock_destination', ''),
            ('_invalidate_caches', ''), ('_wake', ''), ('_listen', ''), ('_sleep', ''),
            ('_note_poll', ''), ('_polled_at', 'STABLE'),
            ('_lane_of', 'IMMUTABLE'), ('_key_digest', 'IMMUTABLE'),
            ('_sequence_digest', 'IMMUTABLE')
        ) AS native (name, options), CAST('outbox.' || name AS regproc) AS function
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION outbox._hash_name() RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'blake3';

CREATE OR REPLACE FUNCTION outbox.version() RETURNS TABLE (version text, engine text)
LANGUAGE sql IMMUTABLE AS $$ VALUES ('@VERSION@', 'native') $$;
