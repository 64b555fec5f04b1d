//! The background tasks that the relay runs for each database, alongside delivery.

mod blocks;
mod outages;
mod retention;

pub use blocks::BlockLog;
pub use outages::report_outages;
pub use retention::housekeep;
