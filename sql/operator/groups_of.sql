-- The lengths are those of the three parts of _failure_hash, after the letter for the cause.
CREATE FUNCTION outbox.groups_of(failure_group text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY[left(failure_group, 8), left(failure_group, 12), failure_group];
COMMENT ON FUNCTION outbox.groups_of IS
    'The groups that an entry of outbox.failing can be shown in, widest first.';
