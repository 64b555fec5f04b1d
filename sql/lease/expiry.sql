-- Lease expiry, from end to end.
--
-- A claim leases entries to a worker until _lease.expires_at, and no other claim may take entries
-- of the same keys meanwhile. If the worker dies, those keys would wait for ever. So a later claim
-- takes over the expired lease and returns its entries to the queue.
--
-- 1. Renewal. A live worker moves expires_at forward with extend, or with settle(renew => true).
--    Nothing happens at expires_at itself, since there is no background job. Until a takeover, the
--    worker can still acknowledge its entries or renew the lease.
-- 2. Detection. Each claim on a destination that is not paused first reads the destination's
--    leases, and calls _expire for the expired ones. The claim stops doing so at a deadline, and
--    starts from a varying lease so that one large lease cannot starve the others. A long poll
--    wakes at the next expiry, so that an idle worker claims in time.
-- 3. Takeover. _expire counts an expiry in each entry's _state and parks the entries without
--    back-off. The same claim can lease them again, in their original order. The first worker may
--    have sent them already, so expiry can cause repeats. That worker's later calls no longer
--    affect the entries. An entry that was replaced while leased is discarded instead.
-- 4. Partial takeover. _expire waits for no lock, and handles a limited number of entries in one
--    call. The remaining entries stay in the lease for a later claim. The lease's expires_at
--    becomes -infinity, which makes extend refuse it.
-- 5. Entries that crash workers. An expiry does not show which entry of a batch was at fault, so it
--    costs no attempt. Leasing each entry alone would find the culprit, but would take a claim for
--    each of its neighbours. So from an entry's fourth expiry on, its next lease may be only half
--    as large as the claim whose lease expired (_state.max_batch). The half without the culprit is
--    delivered, and ten steps narrow a thousand entries down to one. Workers also die for other
--    reasons, and small leases slow a backlog down. That is why the halving begins late, and does
--    not go by the few entries that may be left in a lease.
-- 6. The culprit. If a lease began with a single entry, its expiry does cost that entry an attempt.
--    The entry is blocked once it has used block_after_attempts.
-- 7. A fresh start. After fail, postpone, block or reopen, the entry's expiries are forgotten, and
--    its leases have their full size again.
--
-- Shared by both engines:
--   _lease, _state        sql/enqueue/queue.table.sql, sql/enqueue/entry.table.sql
--   Renewal               sql/lease/extend.sql
--   Takeover              this file, and _hand_back in sql/lease/hand_back.sql
--   Attempts, blocking    sql/retry/nack.sql, sql/retry/blocking.sql
--   A clock that jumped   sql/retry/correct_clock.sql
-- The SQL engine:
--   Finding expiries      _read_leases in sql/engine/plpgsql/cursor/leases.sql
--   Calling _expire       _claim in sql/engine/plpgsql/claim/claim.sql
--   Keeping to max_batch  _fill_batch in sql/engine/plpgsql/claim/fill_batch.sql
--   Ending a long poll    sql/engine/plpgsql/wait/next_work.sql
-- The native engine:
--   Finding expiries      Leases::read in outbox_ext/src/leases.rs
--   Calling _expire       take_over in outbox_ext/src/claim/mod.rs
--   Keeping to max_batch  Batch::offer in outbox_ext/src/claim/batch.rs
--   Ending a long poll    outbox_ext/src/wait.rs

-- Chooses the entries that one call of _expire takes over, and locks their lanes. Returns the lease
-- with only those entries, or with none if other transactions have locked all of its lanes.
--
-- The entries come from the end of the lease. An entry that stays leased therefore never follows a
-- parked entry of its key.
CREATE FUNCTION outbox._takeover_step(lease outbox._lease) RETURNS outbox._lease
LANGUAGE plpgsql AS $$
DECLARE
    -- The limit keeps a step within any usual statement_timeout.
    most CONSTANT int := 5000;
    step outbox._lease := lease;
    tried bigint[];
BEGIN
    LOOP
        tried := lease.lanes[cardinality(lease.lanes) - most + 1:];
        step.ids := lease.ids[cardinality(lease.ids) - most + 1:];
        step.lanes := tried;
        step := outbox._without_busy_lanes(step, tried);
        IF step.ids <> '{}' OR cardinality(lease.ids) <= most THEN
            RETURN step;
        END IF;
        -- All of the lanes just tried are locked by others. Try the last entries of the other
        -- lanes.
        lease := outbox._without_lanes(lease, tried);
    END LOOP;
END $$;

-- Takes over one step of an expired lease, without waiting for any other transaction. Leaves the
-- lease alone if it has been renewed or a worker's call has locked it.
CREATE FUNCTION outbox._expire(wanted uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    lease outbox._lease;
    half int;
    reason text;
BEGIN
    SELECT * INTO lease FROM outbox._lease
    WHERE lease_id = wanted AND expires_at <= clock_timestamp() FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    half := (coalesce(lease.claimed, cardinality(lease.ids)) + 1) / 2;
    lease := outbox._apply_withdrawals(outbox._takeover_step(lease));
    reason := outbox._one_line(
        format('the lease expired with no answer from %s', coalesce(lease.worker, 'its worker')));
    -- The expiry costs an attempt only if the lease had a single entry. In a larger batch, any of
    -- the entries could have crashed the worker.
    INSERT INTO outbox._state AS s (id, lane, destination_id, expiries, attempts, last_failure)
    SELECT id, lane, lease.destination_id, 1, lease.alone::int, reason
    FROM unnest(lease.ids, lease.lanes) AS entry (id, lane)
    ON CONFLICT (id) DO UPDATE
    SET expiries = s.expiries + 1, attempts = s.attempts + excluded.attempts, last_failure = reason,
        scheduled_at = excluded.scheduled_at, max_batch = CASE WHEN s.expiries >= 3 THEN half END;

    IF lease.ids = '{}' THEN
        PERFORM outbox._remove_from_lease(lease, lease.ids);
    ELSIF lease.alone AND outbox._is_out_of_attempts(lease.ids[1])
          AND NOT outbox._is_superseded(lease.ids[1])
          AND pg_try_advisory_xact_lock_shared(outbox._policy_lock(lease.destination_id)) THEN
        IF outbox._mark_blocked(lease.ids[1], 'attempts', reason) THEN
            PERFORM outbox._hand_back(lease, lease.ids);
        ELSE
            PERFORM outbox._remove_from_lease(lease, lease.ids);
        END IF;
    ELSE
        PERFORM outbox._hand_back(lease, lease.ids);
        -- If entries remain in the lease, its worker must not renew it. The worker would assume
        -- that it still has the entries that were just taken over.
        UPDATE outbox._lease SET expires_at = '-infinity' WHERE lease_id = wanted;
    END IF;
END $$;
