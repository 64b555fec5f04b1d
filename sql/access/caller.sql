-- The role chosen with SET ROLE, or else the role that logged in. current_user cannot serve here,
-- because inside a SECURITY DEFINER function it is the function's owner.
CREATE FUNCTION outbox._session_role() RETURNS name LANGUAGE sql STABLE AS $$
SELECT coalesce(nullif(current_setting('role'), 'none'), session_user)::name
$$;

-- Checks that the caller may execute the public function named "used", and returns the caller.
--
-- A SECURITY DEFINER function cannot see who called it. So a public function for applications or
-- operators runs as its caller, and passes current_user to a private function that runs as the
-- owner. For example, discard calls _discard_as. Anybody may execute those private functions, so
-- each of them must make this check.
CREATE FUNCTION outbox._entitled(caller name, used name) RETURNS name
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF has_function_privilege(caller, ('outbox.' || used)::regproc, 'EXECUTE') IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE =
            format('permission denied for function %s', used);
    END IF;
    RETURN caller;
END $$;
