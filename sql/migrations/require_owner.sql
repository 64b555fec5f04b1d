-- A script that changes an installed outbox runs as the outbox's owner.
DO $$
DECLARE
    owner name := (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = 'outbox');
BEGIN
    -- The owner can put any code into the outbox's functions and indexes, which the script runs.
    IF NOT pg_has_role(owner, 'USAGE')
       OR (current_setting('is_superuser') = 'on'
           AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = owner)) THEN
        RAISE insufficient_privilege USING MESSAGE =
            format('the outbox belongs to %I; connect as that role to change it', owner);
    END IF;
    -- New objects must belong to the owner of the existing objects, and not to a member of that
    -- role.
    PERFORM set_config('role', owner, true) WHERE owner <> current_user;
END $$;
