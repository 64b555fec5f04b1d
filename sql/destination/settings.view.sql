-- The destination 'default' has no row in _destination until it is configured. So emptying the
-- table cannot remove 'default', and a row copied from another server meets no conflict. While the
-- row is missing, this view supplies one, built from the defaults of the table's columns.
--
-- The condition stands outside the union. If a branch had one of its own, the planner could not
-- pass a join's condition into it, and every join with this view would read all destinations.
DO $$
DECLARE
    columns text;
    unconfigured text;
BEGIN
    SELECT string_agg(attname, ', ' ORDER BY attnum),
           string_agg(CASE attname WHEN 'name' THEN '''default''::text COLLATE "C"'
                                   WHEN 'builtin' THEN 'true'
                                   WHEN 'id' THEN '0'
                                   ELSE coalesce(pg_get_expr(adbin, adrelid), 'NULL') END,
                      ', ' ORDER BY attnum)
    INTO columns, unconfigured
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = 'outbox._destination'::regclass AND attnum > 0 AND NOT attisdropped;
    EXECUTE format(
        'CREATE OR REPLACE VIEW outbox._settings AS
         SELECT %s
         FROM (SELECT *, true AS is_stored FROM outbox._destination
               UNION ALL
               SELECT %s, false) candidate
         WHERE CASE WHEN is_stored
               THEN NOT builtin
                    OR NOT EXISTS (SELECT FROM outbox._destination WHERE id = 0 AND NOT builtin)
               ELSE NOT EXISTS (SELECT FROM outbox._destination WHERE id = 0) END',
        columns, unconfigured);
END $$;
COMMENT ON VIEW outbox._settings IS 'Private. Each destination once, with the settings that count.';
