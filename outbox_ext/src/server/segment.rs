//! Named segments of dynamic shared memory, which PostgreSQL itself offers only from version 17 on.
//!
//! A backend attaches to a segment by its handle. The handle is kept in a file of the data
//! directory, named after the segment.

use std::ffi::CStr;
use std::io::ErrorKind;

use pgrx::{PgSqlErrorCode, pg_sys};

/// A segment begins with its own name. The file outlives a server restart, after which the handle
/// in it may belong to an unrelated segment, and the name shows that.
const NAME_BYTES: usize = 64;

/// Finds or creates the segment. Returns its memory, and whether it existed before. The caller must
/// hold a lock that keeps other backends from doing the same.
pub(super) fn find(name: &CStr, size: usize) -> (*mut u8, bool) {
    // Backups leave out the contents of `pg_dynshmem`. The path is relative to the data directory,
    // which is a backend's working directory.
    let file = format!("pg_dynshmem/{}", name.to_string_lossy().replace(' ', "."));
    let handle = match std::fs::read_to_string(&file) {
        Ok(text) => text.parse().ok(),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => fail(&file, error),
    };
    let name = name.to_bytes_with_nul();
    let existing = handle.and_then(|handle| attach(handle, name, size));
    let segment = existing.unwrap_or_else(|| create(&file, name, size));
    // SAFETY: the segment is attached, is longer than its name, and from here on stays mapped until
    // this backend ends.
    unsafe {
        pg_sys::dsm_pin_mapping(segment);
        let start = pg_sys::dsm_segment_address(segment).cast::<u8>();
        (start.add(NAME_BYTES), existing.is_some())
    }
}

fn attach(
    handle: pg_sys::dsm_handle,
    name: &[u8],
    size: usize,
) -> Option<*mut pg_sys::dsm_segment> {
    // SAFETY: an unknown handle gives NULL, and the name is read only from a segment that is long
    // enough.
    unsafe {
        if !pg_sys::dsm_find_mapping(handle).is_null() {
            return None;
        }
        let segment = std::ptr::NonNull::new(pg_sys::dsm_attach(handle))?.as_ptr();
        let start = pg_sys::dsm_segment_address(segment).cast::<u8>();
        if pg_sys::dsm_segment_map_length(segment) >= NAME_BYTES + size
            && std::slice::from_raw_parts(start, name.len()) == name
        {
            return Some(segment);
        }
        pg_sys::dsm_detach(segment);
        None
    }
}

fn create(file: &str, name: &[u8], size: usize) -> *mut pg_sys::dsm_segment {
    assert!(name.len() <= NAME_BYTES);
    // SAFETY: the new segment has room for the name. Until it is pinned, an error removes it again.
    unsafe {
        let segment = pg_sys::dsm_create(NAME_BYTES + size, 0);
        let start = pg_sys::dsm_segment_address(segment).cast::<u8>();
        start.copy_from(name.as_ptr(), name.len());
        std::fs::write(file, pg_sys::dsm_segment_handle(segment).to_string())
            .unwrap_or_else(|error| fail(file, error));
        pg_sys::dsm_pin_segment(segment);
        segment
    }
}

fn fail(file: &str, error: std::io::Error) -> ! {
    crate::error::raise(
        PgSqlErrorCode::ERRCODE_IO_ERROR,
        format!("cannot use {file}: {error}"),
    )
}
