-- Whether a group has too many kinds of failure, in all or for its number of entries. Such kinds
-- are probably one failure whose text echoes each entry, so they are shown as one wider group.
CREATE FUNCTION outbox._is_scattered(kinds bigint, entries numeric) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
SELECT kinds > 50 OR (kinds > 10 AND entries < 3 * kinds)
$$;

-- The part of failures_of that runs as the owner. A variant is a set of entries with the same full
-- failure_group. Each variant is reported as its own group, unless _is_scattered merges it into one
-- of the wider groups of groups_of.
CREATE FUNCTION outbox._failures_of_as(caller outbox._caller, ids bigint[])
RETURNS TABLE (
    failure_group text, destination text, topic text, status text, blocked_cause text,
    entries bigint, first_blocked_at timestamptz, last_failure text,
    variant_count bigint, variants jsonb
)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
WITH variant AS (
    SELECT failure_group AS name, destination, status, blocked_cause, count(*) AS entries,
           outbox.groups_of(failure_group) AS groups,
           min(id) AS first_id, max(id) AS last_id, min(blocked_at) AS blocked_at
    FROM outbox.failing
    WHERE ids IS NULL OR id IN (SELECT unnest(ids))
    GROUP BY 1, 2, 3, 4
), by_opening AS (
    SELECT *, row_number() OVER opening = 1 AS opens,
           outbox._is_scattered(count(*) OVER opening, sum(entries) OVER opening) AS is_scattered
    FROM variant,
         outbox._allowed_destinations(outbox._entitled(caller, 'failures_of'), '{failures_of}')
             AS allowed
    WHERE allowed IS NULL OR destination = ANY (allowed)
    WINDOW opening AS (PARTITION BY groups[2])
), grouped AS (
    SELECT *, groups[CASE
        WHEN outbox._is_scattered(count(*) FILTER (WHERE opens) OVER head, sum(entries) OVER head)
        THEN 1 WHEN is_scattered THEN 2 ELSE 3 END] AS failure_group
    FROM by_opening WINDOW head AS (PARTITION BY groups[1])
), ranked AS (
    SELECT *, row_number() OVER (PARTITION BY failure_group ORDER BY entries DESC, first_id) AS rank
    FROM grouped
)
SELECT failure_group, destination,
       (SELECT topic FROM outbox._message WHERE id = min(first_id)), status, blocked_cause,
       sum(entries)::bigint, min(blocked_at),
       (SELECT last_failure FROM outbox._state WHERE id = min(first_id) FILTER (WHERE rank = 1)),
       count(*),
       jsonb_agg(jsonb_build_object('group', name, 'entries', entries, 'examples', ARRAY(
           SELECT DISTINCT last_failure FROM outbox._state WHERE id IN (first_id, last_id)))
           ORDER BY rank) FILTER (WHERE rank <= 5 OR (rank <= 50 AND entries >= 3))
FROM ranked GROUP BY failure_group, destination, status, blocked_cause
$$;

CREATE FUNCTION outbox.failures_of(ids bigint[] DEFAULT NULL) RETURNS TABLE (
    failure_group text, destination text, topic text, status text, blocked_cause text,
    entries bigint, first_blocked_at timestamptz, last_failure text,
    variant_count bigint, variants jsonb
)
LANGUAGE sql STABLE AS $$
SELECT * FROM outbox._failures_of_as(current_user, ids)
$$;
COMMENT ON FUNCTION outbox.failures_of IS
    'Groups those of the entries that are blocked or retrying by their failures; NULL is all.';
