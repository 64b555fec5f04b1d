//! Looking up a destination and the settings that the hot paths need.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::server::scan::{Bound, SnapshotType, Visibility};
use crate::server::session::Snapshot;
use crate::server::table::Table;
use crate::server::value::Value;
use crate::server::{function, hooks, locks};

/// The default destination exists even without a row in `_destination`.
pub const DEFAULT: &str = "default";
const DEFAULT_ID: i32 = 0;

// Columns of `_destination`.
const ID: usize = 2;
const DROPPED: usize = 3;
const PAUSED: usize = 4;
const LEASE: usize = 5;
const MAX_PAYLOAD_BYTES: usize = 6;
const TTL: usize = 14;
const IS_ENDPOINT: usize = 15;

#[derive(Clone, Copy)]
pub struct Destination {
    pub id: i32,
    pub paused: bool,
    pub lease_micros: i64,
    pub max_payload_bytes: usize,
    pub ttl_micros: Option<i64>,
    is_removed_endpoint: bool,
}

thread_local! {
    static KNOWN: RefCell<FxHashMap<String, (u64, Destination)>> = RefCell::default();
}

impl Destination {
    /// The destination's latest committed settings. Raises an error if it does not exist.
    pub fn read(name: &str) -> Self {
        Self::find(name).unwrap_or_else(|| Self::raise_unknown(name))
    }

    fn raise_unknown(name: &str) -> ! {
        function::call(c"_unknown_destination", [name.into()]);
        unreachable!("that function raises an error")
    }

    fn find(name: &str) -> Option<Self> {
        Self::find_even_if_removed(name).filter(|found| !found.is_removed_endpoint)
    }

    fn find_even_if_removed(name: &str) -> Option<Self> {
        let table = Table::read(c"_destination");
        let snapshot = Snapshot::take();
        let mut scan = table.scan(c"_destination_pkey", SnapshotType::Any, &[Bound::Equal(0)]);
        scan.seek(&[name.into()]);
        // If 'default' has been configured, its row takes precedence over the built-in settings
        // below.
        while let Some(row) = scan.next() {
            if row.visibility(&snapshot) == Visibility::Visible
                && (!row.get(DROPPED).boolean()? || row.get(IS_ENDPOINT).boolean()?)
            {
                return Self::from_columns(row.get(ID).int()?, |column| row.get(column));
            }
        }
        (name == DEFAULT)
            .then(|| Self::from_columns(DEFAULT_ID, |column| table.column_default(column)))?
    }

    fn from_columns<'a>(id: i32, column: impl Fn(usize) -> Value<'a>) -> Option<Self> {
        Some(Destination {
            id,
            paused: column(PAUSED).boolean()?,
            lease_micros: column(LEASE).micros()?,
            max_payload_bytes: column(MAX_PAYLOAD_BYTES).int()? as usize,
            ttl_micros: column(TTL).micros(),
            is_removed_endpoint: column(DROPPED).boolean()?,
        })
    }

    /// Returns the destination, and keeps it from being dropped until this transaction ends. Returns
    /// `None` for a removed endpoint, and raises an error for any other name that is unknown.
    pub fn keep(name: &str) -> Option<Self> {
        if name != DEFAULT {
            locks::keep_destination(Self::remembered(name).id);
        }
        Some(Self::remembered(name)).filter(|found| !found.is_removed_endpoint)
    }

    /// Like [`keep`](Self::keep), but returns `None` if the destination does not exist.
    pub fn try_keep(name: &str) -> Option<Self> {
        locks::keep_destination(Self::find(name)?.id);
        Self::find(name)
    }

    /// Like [`read`](Self::read), but also finds a removed endpoint, and is cached until
    /// [`hooks::generation`] changes.
    fn remembered(name: &str) -> Self {
        let generation = hooks::generation();
        match KNOWN.with_borrow(|known| known.get(name).copied()) {
            Some((read_in, destination)) if read_in == generation => destination,
            _ => {
                let destination =
                    Self::find_even_if_removed(name).unwrap_or_else(|| Self::raise_unknown(name));
                KNOWN.with_borrow_mut(|known| {
                    known.insert(name.to_owned(), (generation, destination))
                });
                destination
            }
        }
    }
}
