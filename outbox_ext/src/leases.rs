//! `_lease`: one row for each claim, listing its entries and their lanes.

use rustc_hash::FxHashSet;

use crate::bookmark::Bookmark;
use crate::lane::Finder;
use crate::server::marks::Marks;
use crate::server::scan::{Bound, Sight, Standing};
use crate::server::sequence;
use crate::server::session::{self, Snapshot};
use crate::server::table::Table;
use crate::server::value::Time;

pub const TABLE: &std::ffi::CStr = c"_lease";

const LEASE_NO: usize = 0;
const EXPIRES_AT: usize = 1;
const LEASE_ID: usize = 3;
const LANES: usize = 7;

pub struct Leases {
    /// The lanes of every lease, those of uncommitted claims included.
    pub lanes: FxHashSet<i64>,
    /// Leases that have run out and can be taken over without waiting for anybody.
    pub expired: Vec<[u8; 16]>,
    pub next_expiry: Time,
}

impl Leases {
    pub fn read(
        table: &Table,
        destination: i32,
        snapshot: &Snapshot,
        finder: &mut Finder,
        mark: &mut Bookmark,
    ) -> Self {
        let now = session::now();
        let mut scan = table.scan(c"_lease_order", Sight::Everything, &[Bound::Equal(0), Bound::AtLeast(1)]);
        scan.seek(&[destination.into(), mark.first_lease.into()]);
        let mut leases = Leases { lanes: FxHashSet::default(), expired: Vec::new(), next_expiry: Time::MAX };
        let mut first_live = None;
        while let Some(row) = scan.next() {
            let standing = row.standing(snapshot);
            // A dead version may be followed by a live one with the same number, so no `+ 1`.
            mark.first_lease = first_live.unwrap_or(row.number(LEASE_NO));
            if standing == Standing::Dead {
                continue;
            }
            first_live = Some(mark.first_lease);
            let lanes = row.get(LANES).bigints().unwrap_or_default();
            let expires_at = row.get(EXPIRES_AT).time().unwrap_or(Time::MIN);
            if expires_at > now {
                leases.next_expiry = leases.next_expiry.min(expires_at);
            } else if standing == Standing::Visible
                && !row.is_contended()
                && !lanes.iter().any(|lane| finder.is_contended(*lane))
            {
                leases.expired.extend(row.get(LEASE_ID).uuid());
            }
            leases.lanes.extend(lanes);
        }
        Marks::of_database().raise_lease_no(mark.first_lease);
        leases
    }
}

/// The caller has the destination's claim turn, so leases are stored in the order of their numbers.
pub fn insert(
    table: &Table,
    destination: i32,
    lease_id: [u8; 16],
    worker: Option<&str>,
    expires_at: Time,
    ids: &[i64],
    lanes: &[i64],
) {
    // A number may repeat, but must not fall below any bookmark if the sequence is turned back.
    let lease_no = Marks::of_database().raise_lease_no(sequence::next_value(c"_lease_no_seq"));
    table.insert(&[
        lease_no.into(),
        expires_at.into(),
        destination.into(),
        lease_id.into(),
        (ids.len() == 1).into(),
        worker.into(),
        ids.into(),
        lanes.into(),
    ]);
}
