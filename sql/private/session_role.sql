-- Who has logged in, or SET ROLE. current_user is the function's owner here.
CREATE FUNCTION outbox._session_role() RETURNS name LANGUAGE sql STABLE AS $$
SELECT coalesce(nullif(current_setting('role'), 'none'), session_user)::name
$$;
