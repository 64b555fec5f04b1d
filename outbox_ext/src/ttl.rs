//! This engine's part of an entry's time to live, which `sql/ttl/expired_entries.sql` explains.

use pgrx::Spi;

use crate::destination::Destination;
use crate::entry::Entry;
use crate::server::table::Table;
use crate::server::value::Time;

/// When an entry that is enqueued `now` expires, as `outbox._expiry` defines it.
pub fn expiry(destination: &Destination, entry: &Entry, now: Time) -> Option<Time> {
    let ttl = destination.ttl_micros.filter(|_| !entry.tombstone)?;
    Some(entry.not_before.map_or(now, |time| time.max(now)).plus(ttl))
}

/// Lists an entry for `housekeep`.
pub fn list(destination: i32, id: i64, expires_at: Time) {
    Table::write(c"_expiring").insert(&[expires_at.into(), id.into(), destination.into()]);
}

pub fn discard_expired_in(destination: i32, lanes: Vec<i64>) {
    let arguments = [destination.into(), lanes.into()];
    Spi::run_with_args("SELECT outbox._discard_expired_in($1, $2)", &arguments)
        .expect("SPI failed");
}
