-- The transactions that were running when a low-water mark moved, each with the mark as it was
-- before the move. Each may still commit rows as low as that mark. See cursor/low_water.sql.
CREATE TYPE outbox._writers AS (
    xids xid8[],
    low_waters bigint[]
);

-- What a connection remembers of its scans of one destination, so that it steps over each dead row
-- only about once.
CREATE TYPE outbox._cursor AS (
    -- The value of _generation() and the destination's id, for which the cursor is valid.
    generation text,
    author xid8,  -- the transaction that saved the cursor; NULL if that transaction had no xid

    -- Every row of _ready is at or above low_water, or was written by a transaction in "writers".
    low_water bigint,
    writers outbox._writers,
    -- Whoever drew an entry id up to the fence has a lower xid than the current transaction, and
    -- low_water never passes the fence. next_fence is the latest reading of the id sequence, which
    -- a later transaction may use as its fence. fenced_in is the start time of the transaction that
    -- made that reading.
    fence bigint,
    next_fence bigint,
    fenced_in timestamptz,
    -- The id of the first ready row, and how many claim scans in a row have found it still first.
    first_id bigint,
    first_seen int,

    -- Every lease has one of the numbers in "leases", or a number above lease_low_water.
    leases bigint[],
    lease_low_water bigint,

    -- Every lane is due at one of due_times, or at or after due_low_water, or was written by a
    -- transaction in due_writers. The marks in due_writers are in seconds since 1970. At
    -- due_low_water_until the mark is dropped, and the scan starts over.
    due_times timestamptz[],
    due_low_water timestamptz,
    due_writers outbox._writers,
    due_low_water_until timestamptz,

    -- The last claim passed over a retry that does not fit into the retries' half of a batch, so
    -- the next claim may start with that retry. See _fill_batch.
    is_retry_turn boolean
);

-- The lease and the entries of a claim. The arrays are parallel, in the order of delivery.
CREATE TYPE outbox._batch AS (
    lease_id uuid,
    length interval,
    ids bigint[],
    lanes bigint[],
    attempts int[],   -- each entry's attempts so far; may be NULL if no entry has had any
    is_by_id boolean  -- none of the entries was moved, so the ids ascend
);

-- The first rows of _ready that a claim could take, as one snapshot saw them.
CREATE TYPE outbox._window AS (
    ids bigint[],
    lanes bigint[],
    tids tid[],
    first_id bigint,       -- the destination's first ready row, even if the scan passed over it
    last_id bigint,        -- where the scan ended; nothing is known of the rows beyond
    crowded boolean,       -- the scan ended early, because it had passed over too many rows
    parked_lanes bigint[]  -- the elements of "lanes" that also have parked entries
);

CREATE SEQUENCE IF NOT EXISTS outbox._verified MINVALUE -9223372036854775808;
COMMENT ON SEQUENCE outbox._verified IS
    'Private. A hash of the generation in which some connection last verified the tables.';
COMMENT ON SEQUENCE outbox._epoch IS 'Private. A change of it outdates every cursor.';
COMMENT ON SEQUENCE outbox._high_water IS 'Private. About the last id drawn. No scan starts above it.';
