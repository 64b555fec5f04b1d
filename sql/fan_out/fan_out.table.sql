-- An enqueue must find its subscriptions without testing every pattern. So subscriptions are
-- indexed by the literal text before the first * and after the last * of their patterns (the
-- "ends"). The lengths of those texts are the "shape". For each distinct shape, an enqueue cuts its
-- topic and type to those lengths and makes one index look-up. Only the subscriptions found are
-- tested in full. See _subscribers.
CREATE TABLE outbox._subscription (
    source_id int NOT NULL,
    shape int[] NOT NULL,            -- how long the ends are; see _shape_of
    ends text COLLATE "C" NOT NULL,  -- see _ends_of
    destination_id int NOT NULL,
    topic text COLLATE "C" NOT NULL,  -- a pattern, or empty for all
    type text COLLATE "C" NOT NULL,
    PRIMARY KEY (source_id, shape, ends, destination_id, topic, type)
);
COMMENT ON TABLE outbox._subscription IS 'Private. Which destinations get copies of which entries.';

CREATE TABLE outbox._copy (
    id bigint NOT NULL,
    original_id bigint NOT NULL,
    cause text NOT NULL,  -- subscription, backfill or replay
    PRIMARY KEY (id, original_id)
);
COMMENT ON TABLE outbox._copy IS
    'Private. A row for each entry that a copy descends from, even if retention has removed that.';
CREATE INDEX _copy_original ON outbox._copy (original_id);
