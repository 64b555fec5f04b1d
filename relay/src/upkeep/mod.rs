//! The relay's chores beside delivery.

mod blocks;
mod outages;
mod retention;

pub use blocks::BlockLog;
pub use outages::report_outages;
pub use retention::housekeep;
