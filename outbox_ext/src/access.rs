//! Keeping a role to its destinations. `outbox._require_reach` decides; this only saves calls to it.

use std::cell::RefCell;
use std::ffi::CStr;

use pgrx::pg_sys::Oid;
use rustc_hash::FxHashSet;

use crate::server::scan::{Row, SnapshotType};
use crate::server::table::Table;
use crate::server::value::Value;
use crate::server::{function, hooks, session};

/// A column of `_permission`.
const DESTINATION: usize = 2;

#[derive(Default)]
struct Known {
    generation: u64,
    is_anyone_confined: bool,
    allowed: FxHashSet<(Oid, &'static CStr, String)>,
}

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

pub fn is_anyone_confined() -> bool {
    hooks::catch_up();
    let generation = hooks::rights_generation();
    if KNOWN.with_borrow(|known| known.generation != generation) {
        KNOWN.set(Known {
            generation,
            is_anyone_confined: has_confining_row(),
            ..Known::default()
        });
    }
    KNOWN.with_borrow(|known| known.is_anyone_confined)
}

fn has_confining_row() -> bool {
    session::find_relation(c"_permission").is_some() && {
        let table = Table::read(c"_permission");
        let mut scan = table.scan(c"_permission_pkey", SnapshotType::Current, &[]);
        scan.seek(&[]);
        let confines = |row: Row| row.get(DESTINATION).text() != Some("");
        std::iter::from_fn(|| scan.next().map(confines)).any(|confines| confines)
    }
}

/// For an application's function, which goes by whoever calls it.
pub fn require_of_caller(used: &'static CStr, destination: &str) {
    require(session::current_role(), used, destination);
}

/// For a worker's function, which goes by the session's role.
pub fn require_of_session(used: &'static CStr, destination: &str) {
    require(session::session_role(), used, destination);
}

fn require(role: Oid, used: &'static CStr, destination: &str) {
    if !is_anyone_confined() {
        return;
    }
    let question = (role, used, destination.to_owned());
    if KNOWN.with_borrow(|known| known.allowed.contains(&question)) {
        return;
    }
    let (used, role) = (session::to_name(used), session::role_name(role));
    function::call(
        c"_require_reach",
        [Value::name(&used), destination.into(), Value::name(&role)],
    );
    // An older snapshot may have given an answer that is outdated already.
    if session::is_read_committed() {
        KNOWN.with_borrow_mut(|known| known.allowed.insert(question));
    }
}
