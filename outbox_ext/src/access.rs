//! Confining a role to its allowed destinations.
//!
//! `outbox._require_reach` decides. This module caches the answers, to save calls to that function.

use std::cell::RefCell;
use std::ffi::CStr;

use pgrx::pg_sys::Oid;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::server::value::Value;
use crate::server::{function, hooks, session};

/// Marker functions. A role that may execute one is a writer, or a worker, for all destinations.
const WRITER: &CStr = c"_everywhere_writer";
const WORKER: &CStr = c"_everywhere_worker";

/// Cached answers, valid while [`hooks::rights_generation`] equals `generation`.
#[derive(Default)]
struct Known {
    generation: u64,
    is_unconfined: FxHashMap<(Oid, &'static CStr), bool>,
    allowed: FxHashSet<(Oid, &'static CStr, String)>,
}

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

/// Whether the session's role may work for every destination.
pub fn is_worker_everywhere() -> bool {
    is_unconfined(session::session_role(), WORKER)
}

/// Raises an error unless the current role may call the function `used` on the destination. This is
/// the check for a writer's functions, which run with their caller's rights.
pub fn require_of_caller(used: &'static CStr, destination: &str) {
    let role = session::current_role();
    if !is_unconfined(role, WRITER) {
        require(role, used, destination);
    }
}

/// Raises an error unless the session's role may call the function `used` on the destination. This
/// is the check for a worker's functions, in which the current role is the function's owner.
pub fn require_of_session(used: &'static CStr, destination: &str) {
    if !is_worker_everywhere() {
        require(session::session_role(), used, destination);
    }
}

fn is_unconfined(role: Oid, access: &'static CStr) -> bool {
    hooks::catch_up();
    let generation = hooks::rights_generation();
    if KNOWN.with_borrow(|known| known.generation != generation) {
        KNOWN.set(Known {
            generation,
            ..Known::default()
        });
    }
    let question = (role, access);
    if let Some(answer) = KNOWN.with_borrow(|known| known.is_unconfined.get(&question).copied()) {
        return answer;
    }
    let answer = function::may_execute(role, access);
    KNOWN.with_borrow_mut(|known| known.is_unconfined.insert(question, answer));
    answer
}

fn require(role: Oid, used: &'static CStr, destination: &str) {
    let question = (role, used, destination.to_owned());
    if KNOWN.with_borrow(|known| known.allowed.contains(&question)) {
        return;
    }
    let (used, role) = (session::to_name(used), session::role_name(role));
    function::call(
        c"_require_reach",
        [Value::name(&used), destination.into(), Value::name(&role)],
    );
    // Above READ COMMITTED, the answer came from the transaction's snapshot and may be outdated
    // already, so it is not cached.
    if session::is_read_committed() {
        KNOWN.with_borrow_mut(|known| known.allowed.insert(question));
    }
}
