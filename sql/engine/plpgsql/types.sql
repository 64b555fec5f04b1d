-- Transactions that were running when a floor moved, each with the floor as it stood. They may
-- still commit rows down to there.
CREATE TYPE outbox._writers AS (
    xids xid8[],
    low_waters bigint[]
);

-- What a connection remembers of a destination, so that it steps over each dead row about once.
CREATE TYPE outbox._cursor AS (
    generation text,
    author xid8,  -- the transaction that saved it, if that has an id

    -- Every row of _ready is at or above the floor, or belongs to a noted transaction.
    low_water bigint,
    writers outbox._writers,
    -- Whoever drew an id up to this one has a lower xid than the current transaction.
    fence bigint,
    next_fence bigint,
    fenced_in timestamptz,
    -- The first ready row, and how many claims have found it there.
    first_id bigint,
    first_seen int,

    -- Every lease has one of these numbers, or one above the tail.
    leases bigint[],
    lease_tail bigint,

    -- Every lane is due at one of these times or from the floor on, or belongs to a noted
    -- transaction. Their floors are in seconds.
    due_times timestamptz[],
    due_low_water timestamptz,
    due_writers outbox._writers,
    due_low_water_until timestamptz,

    -- The last claim passed over a retry that needs a claim to itself.
    is_retry_turn boolean
);

-- The entries of a claim, ascending.
CREATE TYPE outbox._batch AS (
    lease_id uuid,
    length interval,
    ids bigint[],
    lanes bigint[],
    attempts int[]  -- so far; NULL if none has had any
);

-- The first rows of _ready that a claim could take, as one snapshot saw them.
CREATE TYPE outbox._window AS (
    ids bigint[],
    lanes bigint[],
    tids tid[],
    first_id bigint,       -- of any row, taken or not
    last_id bigint,        -- nothing is known of the rows beyond
    crowded boolean,       -- it ends there because of all the rows that it had to pass
    parked_lanes bigint[]  -- those of lanes that have entries parked
);

CREATE SEQUENCE IF NOT EXISTS outbox._verified MINVALUE -9223372036854775808;
COMMENT ON SEQUENCE outbox._verified IS
    'Private. A hash of the generation in which some connection last verified the tables.';
COMMENT ON SEQUENCE outbox._epoch IS 'Private. A change of it outdates every cursor.';
COMMENT ON SEQUENCE outbox._high_water IS 'Private. No cursor has passed this id.';
