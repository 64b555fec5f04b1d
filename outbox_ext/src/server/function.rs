//! Calling the extension's own SQL functions, whatever the caller's rights and `search_path`.

use std::ffi::CStr;
use std::ptr::null_mut;

use pgrx::IntoDatum;
use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};

use super::value::Value;

/// Looks up `outbox.NAME`. The name is enough, because none of our functions is overloaded.
///
/// PostgreSQL's own look-up needs `USAGE` on the schema. At a commit, the current role may lack it,
/// having enqueued through a `SECURITY DEFINER` function.
fn find(name: &CStr) -> Oid {
    // SAFETY: the cache's first key is a NUL-terminated name. The list's members are rows of
    // `pg_proc`, and are read before the list is released.
    let function = unsafe {
        let schema = pg_sys::get_namespace_oid(c"outbox".as_ptr(), true);
        let (cache, unused) = (pg_sys::SysCacheIdentifier::PROCNAMEARGSNSP, Datum::from(0));
        let list =
            pg_sys::SearchSysCacheList(cache as i32, 1, name.as_ptr().into(), unused, unused);
        let members = (*list).members.as_slice((*list).n_members as usize);
        let function = members
            .iter()
            .map(|member| {
                pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_proc>(&raw mut (**member).tuple)
            })
            .find(|row| (**row).pronamespace == schema)
            .map(|row| (*row).oid);
        pg_sys::ReleaseCatCacheList(list);
        function
    };
    function.unwrap_or_else(|| {
        crate::error::mismatch(format!("outbox.{} does not exist", name.to_string_lossy()))
    })
}

/// Whether the role may execute `outbox.NAME`.
pub fn may_execute(role: Oid, name: &CStr) -> bool {
    let arguments = [
        role.into_datum(),
        find(name).into_datum(),
        "EXECUTE".into_datum(),
    ];
    // SAFETY: the function takes two oids and a text, and returns a boolean.
    unsafe { pgrx::direct_function_call(pg_sys::has_function_privilege_id_id, &arguments) }
        .unwrap_or(false)
}

/// Calls `outbox.NAME`. The function must not be `STRICT`. If it reads a table, it must be
/// `SECURITY DEFINER`.
pub fn call<const N: usize>(name: &CStr, arguments: [Value; N]) -> Value<'static> {
    /// A `FunctionCallInfoBaseData` ends in a flexible array, so this adds room for `N` arguments.
    #[repr(C)]
    struct CallInfo<const N: usize>(pg_sys::FunctionCallInfoBaseData, [NullableDatum; N]);

    let function = find(name);
    // SAFETY: the arguments are checked to have the function's types, and they follow the call's
    // header in memory. The guard turns an error inside the function into a panic. Its result lies
    // in our memory context.
    unsafe {
        let (mut types, mut count) = (null_mut(), 0);
        let result_type = pg_sys::get_func_signature(function, &mut types, &mut count);
        assert_eq!(count as usize, N, "outbox.{name:?} has other arguments");
        let arguments = std::array::from_fn(|n| NullableDatum {
            value: arguments[n].expect(*types.add(n)).unwrap_or(Datum::from(0)),
            isnull: arguments[n].is_null(),
        });
        let mut target = pg_sys::FmgrInfo::default();
        pg_sys::fmgr_info(function, &mut target);
        let entry = target.fn_addr.expect("a function has an address");
        let header = pg_sys::FunctionCallInfoBaseData {
            flinfo: &mut target,
            fncollation: pg_sys::DEFAULT_COLLATION_OID,
            nargs: N as i16,
            ..Default::default()
        };
        let mut call = CallInfo::<N>(header, arguments);
        let info = (&raw mut call).cast();
        let result = pg_sys::ffi::pg_guard_ffi_boundary(|| entry(info));
        Value::new((!call.0.isnull).then_some(result), result_type)
    }
}
