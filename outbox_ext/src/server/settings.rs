//! Changing the server's settings from inside a statement.

use std::ffi::{CStr, CString, c_int};

use pgrx::pg_sys;

/// The position in PostgreSQL's enum `TimeoutId`, whose first members have been the same since
/// before version 14.
const STATEMENT_TIMEOUT: c_int = 3;

unsafe extern "C-unwind" {
    fn enable_timeout_after(timeout: c_int, millis: c_int);
}

/// Changes a setting as `SET LOCAL` does.
pub fn set_local(name: &CStr, value: &str) {
    let value = CString::new(value).expect("a setting holds no NUL");
    let (context, source) = (
        pg_sys::GucContext::PGC_USERSET,
        pg_sys::GucSource::PGC_S_SESSION,
    );
    let action = pg_sys::GucAction::GUC_ACTION_LOCAL;
    // SAFETY: both strings end in NUL, and the server copies them.
    unsafe {
        pg_sys::set_config_option(
            name.as_ptr(),
            value.as_ptr(),
            context,
            source,
            action,
            true,
            0,
            false,
        )
    };
}

/// Cancels the running statement after this long, unless `statement_timeout` is shorter.
///
/// Setting `statement_timeout` would not work: it would have no effect on the running statement,
/// and would apply to the caller's later statements.
pub fn limit_statement(micros: i64) {
    if super::session::statement_timeout_micros().is_none_or(|set| micros < set) {
        let millis = (micros / 1000).min(i32::MAX.into()) as i32;
        // SAFETY: every backend has registered this timeout, and stops it when a statement ends.
        unsafe {
            pg_sys::ffi::pg_guard_ffi_boundary(|| enable_timeout_after(STATEMENT_TIMEOUT, millis))
        }
    }
}
