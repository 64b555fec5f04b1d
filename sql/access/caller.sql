-- Who has logged in, or SET ROLE. current_user is the function's owner here.
CREATE FUNCTION outbox._session_role() RETURNS name LANGUAGE sql STABLE AS $$
SELECT coalesce(nullif(current_setting('role'), 'none'), session_user)::name
$$;

-- Returns the caller, after checking that it may execute the public function of that name.
--
-- A function that runs as its owner cannot see who called it. So each public function of an
-- application or an operator runs as its caller, and hands current_user to a private half that runs
-- as the owner. Anybody can execute those halves, so each must come through here.
CREATE FUNCTION outbox._entitled(caller name, used name) RETURNS name
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF has_function_privilege(caller, ('outbox.' || used)::regproc, 'EXECUTE') IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE =
            format('permission denied for function %s', used);
    END IF;
    RETURN caller;
END $$;
