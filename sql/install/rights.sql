-- An upgrade names the installed objects, and changes the rights of new ones only.
SELECT outbox._reset_rights(ARRAY(
    SELECT oid FROM outbox._objects
    WHERE oid <> ALL (coalesce(nullif(current_setting('outbox.installed_objects', true), ''),
                               '{}')::oid[])));
