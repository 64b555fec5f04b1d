//! Changing the server's settings from inside a statement.

use std::ffi::{CStr, CString, c_int};

use pgrx::pg_sys;

/// The position in PostgreSQL's enum `TimeoutId`, whose first members have been the same since
/// before version 14.
const STATEMENT_TIMEOUT: c_int = 3;

unsafe extern "C-unwind" {
    fn enable_timeout_at(timeout: c_int, at: pg_sys::TimestampTz);
    fn disable_timeout(timeout: c_int, keep_indicator: bool);
    fn get_timeout_active(timeout: c_int) -> bool;
    fn get_timeout_finish_time(timeout: c_int) -> pg_sys::TimestampTz;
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

/// Runs `call`, and cancels it after `micros`, unless `statement_timeout` ends it sooner.
///
/// Setting `statement_timeout` would not work: it would have no effect on the running statement,
/// and would apply to the caller's later statements. So this moves the server's own timer.
pub fn with_timeout<T>(micros: Option<i64>, call: impl FnOnce() -> T) -> T {
    let Some(micros) = micros else { return call() };
    let deadline = super::session::now().0 + micros;
    // SAFETY: every backend has registered this timeout.
    let own = unsafe {
        get_timeout_active(STATEMENT_TIMEOUT).then(|| get_timeout_finish_time(STATEMENT_TIMEOUT))
    };
    if own.is_some_and(|own| own <= deadline) {
        return call();
    }
    let restore = RestoreTimer(own);
    // SAFETY: as above.
    unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| enable_timeout_at(STATEMENT_TIMEOUT, deadline)) }
    let result = call();
    drop(restore);
    // The timer may have fired just now. That must cancel this call, and not the caller's next.
    pg_sys::check_for_interrupts!();
    result
}

/// When dropped, sets the statement's timer back to this time, or stops it.
struct RestoreTimer(Option<pg_sys::TimestampTz>);

impl Drop for RestoreTimer {
    fn drop(&mut self) {
        // SAFETY: the timeout is registered, so none of these raises an error.
        unsafe {
            // A timer that is no longer active has fired, and the statement is being cancelled.
            if get_timeout_active(STATEMENT_TIMEOUT) {
                disable_timeout(STATEMENT_TIMEOUT, true);
                if let Some(at) = self.0 {
                    enable_timeout_at(STATEMENT_TIMEOUT, at);
                }
            }
        }
    }
}
