-- Gives the objects their initial privileges. An upgrade lists the objects that existed before it
-- in the setting outbox.installed_objects, and only the other, new objects are reset.
SELECT outbox._reset_rights(ARRAY(
    SELECT oid FROM outbox._objects
    WHERE oid <> ALL (coalesce(nullif(current_setting('outbox.installed_objects', true), ''),
                               '{}')::oid[])));
