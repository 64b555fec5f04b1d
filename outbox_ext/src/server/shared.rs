//! The little that backends share in memory: waking workers, and ids that are
//! drawn but not yet stored.

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};

use pgrx::pg_sys;

use super::area::{area, number};
use super::value::Time;
use super::{changes, session};

/// Destinations of all databases share this many bells. Sharing one only causes an extra look.
const BELLS: usize = 64;
const POLLS: usize = 512;

#[repr(C)]
struct Header {
    sleepers: pg_sys::ConditionVariable,
    /// A bit for each bell that somebody listens to. A commit that finds its bit clear does nothing.
    listening: AtomicU64,
    rings: [AtomicU64; BELLS],
    polls: [AtomicU64; POLLS],
}

#[derive(Clone, Copy)]
struct Shared {
    sleepers: *mut pg_sys::ConditionVariable,
    listening: &'static AtomicU64,
    rings: &'static [AtomicU64; BELLS],
    polls: &'static [AtomicU64; POLLS],
    /// For each backend, a lower bound of the id that it is storing; 0 if it is storing none.
    in_flight: &'static [AtomicI64],
}

thread_local! {
    static SHARED: Cell<Option<Shared>> = const { Cell::new(None) };
    static RING_AT_END: Cell<u64> = const { Cell::new(0) };
}

fn shared() -> Shared {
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
        // Backends with the 0.1.0 library use this area too.
        let header = area(c"outbox 1", size, set_up).cast::<Header>();
        Shared {
            sleepers: &raw mut (*header).sleepers,
            listening: &(*header).listening,
            rings: &(*header).rings,
            polls: &(*header).polls,
            in_flight: std::slice::from_raw_parts(header.add(1).cast(), backends),
        }
    };
    SHARED.set(Some(shared));
    shared
}

fn bell(destination: i32) -> u64 {
    1 << (number(destination) as usize % BELLS)
}

/// Where the library of 0.1.0 notes and looks for the polls of the destination with this number.
pub(super) fn former_poll(number: u32) -> &'static AtomicU64 {
    &shared().polls[number as usize % POLLS]
}

fn each_ring(shared: Shared, bells: u64) -> impl Iterator<Item = &'static AtomicU64> {
    shared
        .rings
        .iter()
        .enumerate()
        .filter(move |(bit, _)| bells & (1 << bit) != 0)
        .map(|(_, ring)| ring)
}

/// Wakes the destination's workers when this transaction ends.
pub fn wake_at_end(destination: i32) {
    shared();
    changes::count_at_end(destination);
    RING_AT_END.set(RING_AT_END.get() | bell(destination));
}

/// Called once other backends can see the outcome. Must not panic: that would restart the server.
pub(super) fn transaction_ended() {
    changes::transaction_ended();
    let (Some(shared), bells) = (SHARED.get(), RING_AT_END.take()) else {
        return;
    };
    if let Some(slot) = own_slot(shared) {
        slot.store(0, SeqCst);
    }
    if shared.listening.load(SeqCst) & bells != 0 {
        let heard = shared.listening.fetch_and(!bells, SeqCst) & bells;
        each_ring(shared, heard).for_each(|ring| _ = ring.fetch_add(1, SeqCst));
        // SAFETY: the variable was initialised in `attach`, and broadcasting raises no error.
        unsafe { pg_sys::ConditionVariableBroadcast(shared.sleepers) };
    }
}

/// Hears every transaction on these destinations that ends after its creation.
pub struct Listener {
    bells: u64,
    rings: u64,
}

impl Listener {
    pub fn new(destinations: impl Iterator<Item = i32>) -> Self {
        let bells = destinations.fold(0, |bells, destination| bells | bell(destination));
        let listener = Listener {
            bells,
            rings: Self::rings(bells),
        };
        shared().listening.fetch_or(bells, SeqCst);
        listener
    }

    fn rings(bells: u64) -> u64 {
        each_ring(shared(), bells).fold(0, |sum, ring| sum.wrapping_add(ring.load(SeqCst)))
    }

    /// Returns once a bell has rung, or at `until`.
    pub fn sleep(self, until: Time) {
        let sleepers = shared().sleepers;
        // SAFETY: the usual loop around a condition variable. An abort cancels the sleep.
        unsafe {
            pg_sys::ConditionVariablePrepareToSleep(sleepers);
            while Self::rings(self.bells) == self.rings {
                let micros = until.0.saturating_sub(session::now().0);
                if micros <= 0
                    || pg_sys::ConditionVariableTimedSleep(
                        sleepers,
                        micros / 1000 + 1,
                        pg_sys::PG_WAIT_EXTENSION,
                    )
                {
                    break;
                }
            }
            pg_sys::ConditionVariableCancelSleep();
        }
    }
}

fn own_slot(shared: Shared) -> Option<&'static AtomicI64> {
    // SAFETY: set when the backend started.
    #[cfg(any(feature = "pg14", feature = "pg15", feature = "pg16"))]
    let number = unsafe { pg_sys::MyBackendId };
    // SAFETY: set when the backend started.
    #[cfg(any(feature = "pg17", feature = "pg18"))]
    let number = unsafe { pg_sys::MyProcNumber };
    shared.in_flight.get(number as usize)
}

/// Whether the backend with this number is connected to our database.
fn is_in_our_database(number: usize) -> bool {
    unsafe extern "C-unwind" {
        #[cfg_attr(
            any(feature = "pg14", feature = "pg15", feature = "pg16"),
            link_name = "BackendIdGetProc"
        )]
        fn ProcNumberGetProc(number: i32) -> *mut pg_sys::PGPROC;
    }
    // SAFETY: it answers with a place in shared memory, or NULL if the backend has ended. The
    // boundary turns an error into a panic, and the closure owns nothing to drop.
    unsafe {
        let process = pg_sys::ffi::pg_guard_ffi_boundary(|| ProcNumberGetProc(number as i32));
        !process.is_null()
            && (&raw const (*process).databaseId).read_volatile() == pg_sys::MyDatabaseId
    }
}

/// Announces, for as long as it lives, that this backend holds an id that is in no index yet.
pub struct IdInFlight(&'static AtomicI64);

impl IdInFlight {
    /// Must be called before the id is drawn.
    pub fn begin() -> Self {
        let slot = own_slot(shared()).expect("every backend that runs SQL has a number");
        slot.store(1, SeqCst);
        IdInFlight(slot)
    }

    pub fn drew(&self, id: i64) {
        self.0.store(id, SeqCst);
    }

    /// No backend of this database is holding an id below this one.
    pub fn lowest() -> i64 {
        let announced = shared().in_flight.iter().map(|slot| slot.load(SeqCst));
        announced
            .enumerate()
            .filter(|(number, id)| *id != 0 && is_in_our_database(*number))
            .map(|(_, id)| id)
            .min()
            .unwrap_or(i64::MAX)
    }
}

impl Drop for IdInFlight {
    fn drop(&mut self) {
        self.0.store(0, SeqCst);
    }
}
