-- See history.sql.
CREATE TABLE outbox._history (
    destination_id int PRIMARY KEY,
    -- Until it is 'done', no claim takes anything from the destination.
    step text NOT NULL CONSTRAINT known_step
        CHECK (step IN ('begun', 'transactions', 'prepared', 'copying', 'done')),
    source_id int NOT NULL,
    topic text COLLATE "C" NOT NULL,  -- the subscription's patterns
    type text COLLATE "C" NOT NULL,
    awaited text[] NOT NULL DEFAULT '{}',  -- names from the view _running
    -- The ids that are reserved for the copies.
    first_id bigint NOT NULL,
    last_id bigint NOT NULL,
    copied bigint NOT NULL DEFAULT 0,
    -- The positions in the source that are still to be copied.
    after_position bigint NOT NULL DEFAULT 0,
    last_position bigint,
    -- The search for early copies has the positions from last_id up to this one still to do.
    search_up_to bigint,
    late_keys bigint[] NOT NULL DEFAULT '{}',    -- hashes of the late writers' keys found so far
    early_copies bigint[] NOT NULL DEFAULT '{}'  -- the live copies that must move into the gap
);
COMMENT ON TABLE outbox._history IS
    'Private. How far each subscriber that asked for the history has got with it.';
