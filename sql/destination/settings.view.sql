-- The destination 'default' has no row in _destination until it is configured. So emptying the
-- table cannot remove 'default', and a row copied from another server meets no conflict. While the
-- row is missing, this view supplies one, built from the defaults of the table's columns.
DO $$
DECLARE
    unconfigured text := (
        SELECT string_agg(CASE attname WHEN 'name' THEN '''default''::text COLLATE "C"'
                                       WHEN 'builtin' THEN 'true'
                                       WHEN 'id' THEN '0'
                                       ELSE coalesce(pg_get_expr(adbin, adrelid), 'NULL') END,
                          ', ' ORDER BY attnum)
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = 'outbox._destination'::regclass AND attnum > 0 AND NOT attisdropped);
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE VIEW outbox._settings AS
         SELECT * FROM outbox._destination
         WHERE NOT builtin
            OR NOT EXISTS (SELECT FROM outbox._destination WHERE id = 0 AND NOT builtin)
         UNION ALL
         SELECT %s WHERE NOT EXISTS (SELECT FROM outbox._destination WHERE id = 0)', unconfigured);
END $$;
COMMENT ON VIEW outbox._settings IS 'Private. Each destination once, with the settings that count.';
