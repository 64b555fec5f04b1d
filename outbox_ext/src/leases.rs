//! `_lease`: one row for each claim, listing its entries and their lanes.

use rustc_hash::FxHashSet;

use crate::bookmark::Bookmark;
use crate::lane::Finder;
use crate::server::scan::{Bound, Sight, Standing};
use crate::server::sequence;
use crate::server::session::{self, Snapshot};
use crate::server::table::Table;
use crate::server::value::Time;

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
    pub fn read(destination: i32, snapshot: &Snapshot, finder: &mut Finder, mark: &mut Bookmark) -> Self {
        let (table, now) = (Table::read(c"_lease"), session::now());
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
        leases
    }
}

/// The caller has the destination's claim turn, so leases are stored in the order of their numbers.
pub fn insert(
    destination: i32,
    lease_id: [u8; 16],
    worker: Option<&str>,
    expires_at: Time,
    ids: &[i64],
    lanes: &[i64],
) {
    Table::write(c"_lease").insert(&[
        sequence::next_value(c"_lease_no_seq").into(),
        expires_at.into(),
        destination.into(),
        lease_id.into(),
        (ids.len() == 1).into(),
        worker.into(),
        ids.into(),
        lanes.into(),
    ]);
}
