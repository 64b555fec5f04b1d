-- What the SQL engine keeps in place of shared memory. docs/design.md says how it is used.

-- A call into the library of 0.1.0 may be waiting while the engine changes. It must fail then, and
-- not go on with its own hash, so it finds these gone.
ALTER INDEX outbox._destination_pkey RENAME TO _destination_name;
ALTER INDEX outbox._lease_order RENAME TO _lease_number;

CREATE SEQUENCE outbox._epoch;
COMMENT ON SEQUENCE outbox._epoch IS 'Private. A change of it outdates every bookmark.';

CREATE SEQUENCE outbox._high_water MINVALUE 0;
COMMENT ON SEQUENCE outbox._high_water IS 'Private. No bookmark has passed this id.';

-- Unlogged, so that an idle relay causes no flush and nothing to replicate.
CREATE UNLOGGED TABLE outbox._poll (
    destination_id int PRIMARY KEY,
    at timestamptz NOT NULL
);
COMMENT ON TABLE outbox._poll IS 'Private. About when a worker last asked for each destination.';

-- Transactions that were running when a floor moved, each with the floor as it stood. They may
-- still commit rows down to there.
CREATE TYPE outbox._notes AS (
    xids xid8[],
    floors bigint[]
);

-- What a connection remembers of a destination, so that it steps over each dead row about once.
CREATE TYPE outbox._bookmark AS (
    generation text,
    author xid8,  -- the transaction that saved it, if that has an id

    -- Every row of _ready is at or above the floor, or belongs to a noted transaction.
    floor bigint,
    notes outbox._notes,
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
    due_floor timestamptz,
    due_notes outbox._notes,
    due_floor_until timestamptz,

    -- The last claim passed over a retry that needs a claim to itself.
    retrys_turn boolean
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
