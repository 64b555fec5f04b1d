CREATE SEQUENCE IF NOT EXISTS outbox._verified MINVALUE -9223372036854775808;
COMMENT ON SEQUENCE outbox._verified IS
    'Private. A hash of the generation in which some connection last verified the tables.';
COMMENT ON SEQUENCE outbox._epoch IS 'Private. A change of it outdates every cursor.';
COMMENT ON SEQUENCE outbox._high_water IS 'Private. No cursor has passed this id.';
