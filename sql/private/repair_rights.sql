-- A part of repair. allow calls it too: after a restore without rights, every function is open to
-- whoever gets into the schema.
CREATE FUNCTION outbox._repair_rights() RETURNS TABLE (problem text, action text)
LANGUAGE plpgsql AS $$
BEGIN
    IF outbox._follow_renames() THEN
        RETURN QUERY VALUES ('role renamed', 'stored its new name');
    END IF;
    IF EXISTS (TABLE outbox._stripped) THEN
        PERFORM outbox._reset_rights(ARRAY(SELECT oid FROM outbox._objects));
        RETURN QUERY VALUES ('rights lost', 'set the rights on every function and view anew');
    ELSIF outbox._grant_missing() THEN
        RETURN QUERY VALUES ('rights lost', 'granted again what outbox.permissions lists');
    END IF;
END $$;
