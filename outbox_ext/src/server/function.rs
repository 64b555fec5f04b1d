//! Calling the extension's own SQL functions, whatever the caller's rights and `search_path`.

use std::ffi::CStr;
use std::ptr::null_mut;

use pgrx::IntoDatum;
use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};

use super::value::Value;

/// `outbox.NAME` with arguments of exactly these types, or `Oid::INVALID`.
fn find(name: &CStr, types: &[Oid]) -> Oid {
    // SAFETY: a catalog look-up with copies of NUL-terminated names, and as many types as it is told.
    unsafe {
        let mut path = null_mut();
        for part in [c"outbox", name] {
            path = pg_sys::lappend(
                path,
                pg_sys::makeString(pg_sys::pstrdup(part.as_ptr())).cast(),
            );
        }
        pg_sys::LookupFuncName(path, types.len() as i32, types.as_ptr(), true)
    }
}

/// Whether `outbox.NAME()` exists, and the role may execute it.
pub fn may_execute(role: Oid, name: &CStr) -> bool {
    let function = find(name, &[]);
    if function == Oid::INVALID {
        return false;
    }
    let arguments = [
        role.into_datum(),
        function.into_datum(),
        "EXECUTE".into_datum(),
    ];
    // SAFETY: the function takes two oids and a text, and returns a boolean.
    unsafe { pgrx::direct_function_call(pg_sys::has_function_privilege_id_id, &arguments) }
        .unwrap_or(false)
}

/// Calls `outbox.NAME`. It must be `SECURITY DEFINER`, and no argument may be NULL.
pub fn call<const N: usize>(name: &CStr, arguments: [Value; N]) -> Value<'static> {
    /// A `FunctionCallInfoBaseData` ends in an array of unknown length.
    #[repr(C)]
    struct CallInfo<const N: usize>(pg_sys::FunctionCallInfoBaseData, [NullableDatum; N]);

    let types = arguments.map(|argument| argument.type_oid);
    let arguments = arguments.map(|argument| NullableDatum {
        value: argument.datum.unwrap_or(Datum::from(0)),
        isnull: argument.is_null(),
    });
    // SAFETY: the function is looked up by the exact types of these arguments, which follow the
    // call's header in memory. The guard turns an error inside it into a panic. Its result lies in
    // our memory context.
    unsafe {
        let function = find(name, &types);
        if function == Oid::INVALID {
            crate::error::mismatch(format!("outbox.{} does not exist", name.to_string_lossy()));
        }
        let mut target = pg_sys::FmgrInfo::default();
        pg_sys::fmgr_info(function, &mut target);
        let entry = target.fn_addr.expect("a function has an address");
        let header = pg_sys::FunctionCallInfoBaseData {
            flinfo: &mut target,
            fncollation: pg_sys::DEFAULT_COLLATION_OID,
            nargs: N as i16,
            ..Default::default()
        };
        let mut call = CallInfo(header, arguments);
        let info = (&raw mut call).cast();
        let result = pg_sys::ffi::pg_guard_ffi_boundary(|| entry(info));
        Value::new(
            (!call.0.isnull).then_some(result),
            pg_sys::get_func_rettype(function),
        )
    }
}
