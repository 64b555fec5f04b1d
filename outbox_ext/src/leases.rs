//! `_lease`: one row for each claim, listing its entries and their lanes.

use rustc_hash::FxHashSet;

use crate::cursor::Cursor;
use crate::lane::Finder;
use crate::range_set::{IndexOrder, Step};
use crate::server::high_water::HighWater;
use crate::server::scan::Visibility;
use crate::server::sequence;
use crate::server::session::{self, Snapshot};
use crate::server::table::Table;
use crate::server::value::{Time, Value};

pub const TABLE: &std::ffi::CStr = c"_lease";

const LEASE_NO: usize = 0;
const EXPIRES_AT: usize = 1;
pub const DESTINATION_ID: usize = 2;
const LEASE_ID: usize = 3;
pub const IDS: usize = 6;
const LANES: usize = 7;

const BY_NUMBER: IndexOrder = IndexOrder {
    index: c"_lease_order",
    position: |row| row.number(LEASE_NO),
    to_value: Value::from,
};

/// What a claim or a wait needs to know about a destination's leases.
pub struct Leases {
    /// The lanes of every lease, those of uncommitted claims included.
    pub lanes: FxHashSet<i64>,
    /// The expired leases that can be taken over, at least in part, without waiting for a lock.
    pub expired: Vec<[u8; 16]>,
    /// Whether an expired lease has a lane that no other transaction has locked.
    pub takeover_frees_a_key: bool,
    pub next_expiry: Time,
}

impl Leases {
    pub fn read(
        table: &Table,
        destination: i32,
        snapshot: &Snapshot,
        finder: &mut Finder,
        cursor: &mut Cursor,
    ) -> Self {
        let now = session::now();
        let mut leases = Leases {
            lanes: FxHashSet::default(),
            expired: Vec::new(),
            takeover_frees_a_key: false,
            next_expiry: Time::MAX,
        };
        cursor
            .leases
            .walk(table, &BY_NUMBER, destination, i64::MAX, |row| {
                let visibility = row.visibility(snapshot);
                if visibility == Visibility::Dead {
                    return Step::Dead;
                }
                let lanes = row.get(LANES).bigints().unwrap_or_default();
                let expires_at = row.get(EXPIRES_AT).time().unwrap_or(Time::MIN);
                if expires_at > now {
                    leases.next_expiry = leases.next_expiry.min(expires_at);
                } else if visibility == Visibility::Visible && !row.is_contended() {
                    let frees_a_key = lanes.iter().any(|lane| !finder.is_contended(*lane));
                    if frees_a_key || lanes.is_empty() {
                        leases.expired.extend(row.get(LEASE_ID).uuid());
                    }
                    leases.takeover_frees_a_key |= frees_a_key;
                }
                leases.lanes.extend(lanes);
                Step::Live
            });
        HighWater::of_database().raise_lease_no(cursor.leases.low_water);
        leases
    }
}

/// Stores a new lease. The caller must have the destination's claim turn, so that leases are stored
/// in the order of their numbers and none appears below a cursor's low-water mark.
pub fn insert(
    table: &Table,
    destination: i32,
    lease_id: [u8; 16],
    worker: Option<&str>,
    expires_at: Time,
    ids: &[i64],
    lanes: &[i64],
) {
    // If the sequence was set back, use the high-water mark instead. A lease number may repeat, but
    // must not fall below the low-water mark of any cursor.
    let lease_no = HighWater::of_database().raise_lease_no(sequence::next_value(c"_lease_no_seq"));
    table.insert(&[
        lease_no.into(),
        expires_at.into(),
        destination.into(),
        lease_id.into(),
        (ids.len() == 1).into(),
        worker.into(),
        ids.into(),
        lanes.into(),
        (ids.len() as i32).into(),
    ]);
}
