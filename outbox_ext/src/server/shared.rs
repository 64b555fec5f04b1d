//! The layout of the shared memory for [wake-ups](super::wakeups) and [ids in
//! flight](super::in_flight).

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicU64};

use pgrx::pg_sys;

use super::area::area;

/// The destinations of all databases share this many wake-up channels. If two share a channel, the
/// only cost is a needless check for work.
pub const CHANNELS: usize = 64;

/// Every version of the library must keep this layout and the area's name. An enqueue that waited
/// for an upgrade finishes in the earlier library, and the new library's scans must see the id that
/// the enqueue has drawn.
#[repr(C)]
struct Header {
    sleepers: pg_sys::ConditionVariable,
    /// A bit for each channel that has a listener. A commit that finds its bit clear wakes nobody.
    listening: AtomicU64,
    signals: [AtomicU64; CHANNELS],
    _unused: [AtomicU64; 512],
}

#[derive(Clone, Copy)]
pub struct Shared {
    pub sleepers: *mut pg_sys::ConditionVariable,
    pub listening: &'static AtomicU64,
    pub signals: &'static [AtomicU64; CHANNELS],
    /// For each backend, a lower bound on the id that it is inserting, or 0 if there is none.
    pub in_flight: &'static [AtomicI64],
}

thread_local! {
    static SHARED: Cell<Option<Shared>> = const { Cell::new(None) };
}

/// The shared memory, if this backend has attached to it already. This is for code that must not
/// raise an error, which attaching can do.
pub fn if_attached() -> Option<Shared> {
    SHARED.get()
}

pub fn shared() -> Shared {
    SHARED.get().unwrap_or_else(attach)
}

fn attach() -> Shared {
    // SAFETY: zero is valid for the atomics. Shared memory outlives the backend, and the header's
    // size is a multiple of 8.
    let shared = unsafe {
        let backends = pg_sys::MaxBackends as usize + 1;
        let size = size_of::<Header>() + backends * size_of::<AtomicI64>();
        let set_up = |area: *mut u8| {
            pg_sys::ConditionVariableInit(&raw mut (*area.cast::<Header>()).sleepers)
        };
        let header = area(c"outbox 1", size, set_up).cast::<Header>();
        Shared {
            sleepers: &raw mut (*header).sleepers,
            listening: &(*header).listening,
            signals: &(*header).signals,
            in_flight: std::slice::from_raw_parts(header.add(1).cast(), backends),
        }
    };
    SHARED.set(Some(shared));
    shared
}
