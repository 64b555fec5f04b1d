CREATE FUNCTION outbox.default_settings() RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings jsonb;
BEGIN
    -- The defaults stand once, on the table's columns.
    EXECUTE (
        SELECT format('SELECT jsonb_build_object(%s)', string_agg(
                   format('%L, %s', attname, coalesce(pg_get_expr(adbin, adrelid), 'NULL')), ', '))
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = 'outbox._destination'::regclass AND attname IN (
            SELECT attname FROM pg_attribute WHERE attrelid = 'outbox.destinations'::regclass))
    INTO settings;
    RETURN settings;
END $$;
COMMENT ON FUNCTION outbox.default_settings IS 'The settings of a new destination.';
