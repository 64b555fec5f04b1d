//! The C entry points.
//!
//! `sql/engine/interface` declares each function with its contract. `sql/engine/native/bind.sql`
//! binds it to the symbol `outbox_NAME`, where `NAME` is the function's name without a leading
//! underscore.

use std::collections::{BTreeMap, BTreeSet};

use pgrx::pg_sys;
use rustc_hash::FxHashSet;

use crate::claim::Request;
use crate::enqueue::Duplicate;
use crate::entry::{Entry, Payload};
use crate::error::required;
use crate::lane::{Lanes, Locked};
use crate::server::call::Call;
use crate::server::polls;
use crate::server::table::IfBusy;
use crate::server::value::{NULL, Value};
use crate::server::{hooks, locks, session, settings, wakeups};
use crate::{access, claim, destination, digest, enqueue, exchange, ids, ready, wait};

/// The cap on `max_bytes` for `exchange`. Its result is one value, which PostgreSQL limits to 1 GB,
/// and keys and topics do not count towards `max_bytes`.
const MOST_PACKED_BYTES: i32 = 256 << 20;

macro_rules! export {
    ($($symbol:ident, $info:ident => $function:ident;)*) => {$(
        /// # Safety
        /// Only PostgreSQL's function manager may call this.
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $symbol(info: pg_sys::FunctionCallInfo) -> pg_sys::Datum {
            // SAFETY: `info` comes from the function manager, and the guard turns a panic into an
            // error.
            unsafe {
                pgrx::pgrx_extern_c_guard(|| {
                    let call = Call::new(info);
                    call.finish($function(&call))
                })
            }
        }

        #[unsafe(no_mangle)]
        pub extern "C" fn $info() -> &'static pg_sys::Pg_finfo_record {
            &pg_sys::Pg_finfo_record { api_version: 1 }
        }
    )*};
}

export! {
    outbox_enqueue, pg_finfo_outbox_enqueue => enqueue_json;
    outbox_enqueue_bytes, pg_finfo_outbox_enqueue_bytes => enqueue_bytes;
    outbox_enqueue_twin, pg_finfo_outbox_enqueue_twin => enqueue_twin;
    outbox_claim, pg_finfo_outbox_claim => claim;
    outbox_probe, pg_finfo_outbox_probe => probe;
    outbox_exchange, pg_finfo_outbox_exchange => exchange;
    outbox_wait, pg_finfo_outbox_wait => wait;
    outbox_polled_at, pg_finfo_outbox_polled_at => polled_at;
    outbox_note_poll, pg_finfo_outbox_note_poll => note_poll;
    outbox_admit, pg_finfo_outbox_admit => admit;
    outbox_move_to_end, pg_finfo_outbox_move_to_end => move_to_end;
    outbox_reserve_destination, pg_finfo_outbox_reserve_destination => reserve_destination;
    outbox_add_to_lanes, pg_finfo_outbox_add_to_lanes => add_to_lanes;
    outbox_remove_from_lanes, pg_finfo_outbox_remove_from_lanes => remove_from_lanes;
    outbox_try_lock_lanes, pg_finfo_outbox_try_lock_lanes => try_lock_lanes;
    outbox_lane_of, pg_finfo_outbox_lane_of => lane_of;
    outbox_key_digest, pg_finfo_outbox_key_digest => key_digest;
    outbox_sequence_digest, pg_finfo_outbox_sequence_digest => sequence_digest;
    outbox_listen, pg_finfo_outbox_listen => listen;
    outbox_sleep, pg_finfo_outbox_sleep => sleep;
    outbox_wake, pg_finfo_outbox_wake => wake;
    outbox_invalidate_caches, pg_finfo_outbox_invalidate_caches => invalidate_caches;
    outbox_try_lock_destination, pg_finfo_outbox_try_lock_destination => try_lock_destination;
}

fn enqueue_json(call: &Call) -> Value<'_> {
    let [topic, payload, options @ ..] = call.arguments::<11>();
    enqueue::enqueue(
        &entry(topic, Payload::Json(payload), options),
        Duplicate::Drop,
    )
    .into()
}

fn enqueue_bytes(call: &Call) -> Value<'_> {
    let [topic, bytes, options @ .., content_type] = call.arguments::<12>();
    let content_type = content_type.text().unwrap_or("application/octet-stream");
    let payload = Payload::Bytes {
        bytes,
        content_type,
    };
    enqueue::enqueue(&entry(topic, payload, options), Duplicate::Drop).into()
}

/// An enqueue for `outbox.replace`, which neither checks nor reserves the idempotency key.
fn enqueue_twin(call: &Call) -> Value<'_> {
    let [topic, json, bytes, content_type, options @ ..] = call.arguments::<13>();
    let payload = match content_type.text() {
        Some(content_type) => Payload::Bytes {
            bytes,
            content_type,
        },
        None => Payload::Json(json),
    };
    enqueue::enqueue(&entry(topic, payload, options), Duplicate::Keep).into()
}

fn entry<'a>(topic: Value<'a>, payload: Payload<'a>, options: [Value<'a>; 9]) -> Entry<'a> {
    let [
        key,
        kind,
        headers,
        idempotency_key,
        sequence_no,
        destination,
        not_before,
        message_id,
        tombstone,
    ] = options;
    let tombstone = tombstone.boolean().unwrap_or(false);
    // Drivers bind their language's "nothing" to a jsonb argument as the JSON null.
    let payload = match payload {
        Payload::Json(json) if tombstone => Payload::Json(json.unless_json_null()),
        other => other,
    };
    Entry {
        topic: required("topic", topic.text()),
        payload,
        key: key.text(),
        kind: kind.text(),
        headers: headers.unless_json_null(),
        idempotency_key: idempotency_key.text(),
        sequence_no: sequence_no.bigint(),
        destination: destination.text().unwrap_or(destination::DEFAULT),
        not_before: not_before.time(),
        message_id: message_id.uuid(),
        tombstone,
    }
}

fn claim(call: &Call) -> Value<'_> {
    lease_entries(call, call.arguments(), NULL)
}

fn probe(call: &Call) -> Value<'_> {
    let [arguments @ .., max_keys] = call.arguments::<6>();
    lease_entries(call, arguments, max_keys.int().unwrap_or(8).into())
}

/// The body of `claim` and `probe`. `max_keys` is NULL for a claim.
fn lease_entries<'a>(call: &'a Call, arguments: [Value<'a>; 5], max_keys: Value<'a>) -> Value<'a> {
    session::require_worker_transaction();
    let [destination, max_entries, lease, worker, max_bytes] = arguments;
    let limits = [max_entries, lease, worker, max_bytes, max_keys, NULL, NULL];
    claim::claim(&Request::new(destination, limits), &mut call.rows());
    NULL
}

fn exchange(call: &Call) -> Value<'_> {
    session::require_worker_transaction();
    let [
        destination,
        finished,
        entries,
        bytes,
        worker,
        keys,
        one_each,
        patience,
        timeout,
    ] = call.arguments();
    let claims = entries.int() != Some(0);
    let entries = if claims { entries } else { NULL };
    let mut request = Request::new(
        destination,
        [entries, NULL, worker, bytes, keys, patience, timeout],
    );
    request.one_each = one_each.boolean().unwrap_or(false);
    request.if_turn_taken = IfBusy::Skip;
    request.max_bytes = request.max_bytes.min(MOST_PACKED_BYTES);
    let finished: Vec<_> = finished.uuids().into_iter().flatten().flatten().collect();
    settings::with_timeout(request.timeout_micros, || {
        exchange::exchange(&finished, &request, claims)
    })
}

fn wait(call: &Call) -> Value<'_> {
    let [destinations, timeout] = call.arguments();
    let given = destinations
        .texts()
        .unwrap_or_else(|| vec![Some(destination::DEFAULT.into())]);
    let mut names: Vec<_> = given
        .into_iter()
        .map(|name| required("an element of destinations", name))
        .collect();
    let mut seen = FxHashSet::with_capacity_and_hasher(names.len(), Default::default());
    names.retain(|name| seen.insert(name.clone()));
    names
        .iter()
        .for_each(|name| access::require_of_session(c"wait", name));
    wait::wait(&names, timeout.micros().unwrap_or(1_000_000)).into()
}

fn polled_at(call: &Call) -> Value<'_> {
    let [destination] = call.arguments();
    polls::last(destination_id(destination)).into()
}

fn note_poll(call: &Call) -> Value<'_> {
    let [destination] = call.arguments();
    polls::note(destination_id(destination));
    NULL
}

fn destination_id(value: Value) -> i32 {
    required("destination_id", value.int())
}

fn admit(call: &Call) -> Value<'_> {
    let [destination, key, not_before, expires_at] = call.arguments();
    let destination = destination_id(destination);
    ids::verify_now_and_then(session::now());
    locks::keep_destination(destination);
    wakeups::wake_at_end(destination);
    ready::admit(
        destination,
        key.text(),
        not_before.time(),
        expires_at.time(),
        |_| true,
    )
    .into()
}

fn move_to_end(call: &Call) -> Value<'_> {
    let [destination, id] = call.arguments();
    ready::move_to_end(destination_id(destination), required("id", id.bigint()));
    NULL
}

fn reserve_destination(call: &Call) -> Value<'_> {
    let [name] = call.arguments();
    let kept = name.text().and_then(destination::Destination::try_keep);
    kept.map(|kept| kept.max_payload_bytes as i32).into()
}

/// Locks each lane in the call's arguments, and calls `change` with the ids given for that lane.
/// Lanes are locked in ascending order, to avoid deadlocks.
fn change_lanes(call: &Call, mut change: impl FnMut(&mut Locked, Vec<i64>)) {
    let [destination, lanes, ids] = call.arguments();
    let destination = destination_id(destination);
    let mut groups = BTreeMap::<i64, Vec<i64>>::new();
    for (lane, id) in lanes
        .bigints()
        .into_iter()
        .flatten()
        .zip(ids.bigints().into_iter().flatten())
    {
        groups.entry(lane).or_default().push(id);
    }
    let lanes = Lanes::write(destination);
    for (lane, ids) in groups {
        let mut locked = lanes
            .lock(lane, IfBusy::Wait)
            .expect("a lock that is waited for is granted");
        change(&mut locked, ids);
        locked.save();
    }
    wakeups::wake_at_end(destination);
}

fn add_to_lanes(call: &Call) -> Value<'_> {
    change_lanes(call, |lane, ids| {
        ids.into_iter().for_each(|id| lane.add(id))
    });
    NULL
}

fn remove_from_lanes(call: &Call) -> Value<'_> {
    let mut removed = Vec::new();
    change_lanes(call, |lane, ids| {
        removed.extend(lane.remove(&ids.into_iter().collect()))
    });
    removed.as_slice().into()
}

fn try_lock_lanes(call: &Call) -> Value<'_> {
    let [destination, wanted] = call.arguments();
    let destination = destination_id(destination);
    let lanes = Lanes::write(destination);
    let wanted: BTreeSet<i64> = wanted.bigints().into_iter().flatten().collect();
    let is_busy = |lane: &i64| lanes.lock(*lane, IfBusy::Skip).map(Locked::save).is_none();
    let busy: Vec<i64> = wanted.into_iter().filter(is_busy).collect();
    wakeups::wake_at_end(destination);
    busy.as_slice().into()
}

fn lane_of(call: &Call) -> Value<'_> {
    let [id, key, not_before] = call.arguments();
    digest::lane(required("id", id.bigint()), key.text(), not_before.time()).into()
}

fn key_digest(call: &Call) -> Value<'_> {
    let [destination, key] = call.arguments();
    let digest = || Some(digest::idempotency_key(destination.int()?, key.text()?));
    digest().into()
}

fn sequence_digest(call: &Call) -> Value<'_> {
    let [destination, topic, key, number] = call.arguments();
    let digest = || {
        Some(digest::sequence_no(
            destination.int()?,
            topic.text()?,
            key.text()?,
            number.bigint()?,
        ))
    };
    digest().into()
}

fn wake(call: &Call) -> Value<'_> {
    let [destination] = call.arguments();
    wakeups::wake_at_end(destination_id(destination));
    NULL
}

fn listen(_: &Call) -> Value<'_> {
    wakeups::Listener::everywhere().to_text().as_str().into()
}

fn sleep(call: &Call) -> Value<'_> {
    let [seen, until, _since] = call.arguments();
    let listener = required("seen", seen.text().and_then(wakeups::Listener::from_text));
    listener.sleep(required("until", until.time())).into()
}

fn invalidate_caches(_: &Call) -> Value<'_> {
    hooks::invalidate_everywhere();
    NULL
}

fn try_lock_destination(call: &Call) -> Value<'_> {
    let [destination] = call.arguments();
    locks::try_lock_destination(destination_id(destination)).into()
}
