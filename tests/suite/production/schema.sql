-- Describes the installed extension, the same way on every PostgreSQL version.
SELECT string_agg(line, E'\n' ORDER BY place, line COLLATE "C") FROM (
    SELECT 0, 'version ' || extversion FROM pg_extension WHERE extname = 'outbox'
    UNION ALL
    SELECT 1, format('%s %s (%s)', CASE relkind WHEN 'r' THEN 'table' ELSE 'view' END, relname,
        string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'not null' END,
                             'default ' || pg_get_expr(adbin, adrelid)), ', ' ORDER BY attnum))
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 LEFT JOIN pg_attrdef ON (adrelid, adnum) = (c.oid, attnum)
    WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'v') GROUP BY relkind, relname
    UNION ALL
    SELECT 2, indexdef FROM pg_indexes WHERE schemaname = 'outbox'
    UNION ALL
    SELECT 3, format('function %s(%s) returns %s, body %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
                     left(md5(prosrc || coalesce(proconfig::text, '')), 8))
    FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace
) lines (place, line)
