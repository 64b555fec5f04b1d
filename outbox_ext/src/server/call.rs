//! The arguments and the result of one SQL function call.

use pgrx::pg_sys::{self, Datum};

use super::value::{Value, spread};

pub struct Call(pg_sys::FunctionCallInfo);

impl Call {
    /// # Safety
    /// `info` must be what the function manager passed to the running function.
    pub unsafe fn new(info: pg_sys::FunctionCallInfo) -> Self {
        Call(info)
    }

    /// The arguments in the order of the SQL declaration, each with its real type.
    pub fn arguments<const N: usize>(&self) -> [Value<'_>; N] {
        // SAFETY: the call info is live, only existing arguments are read, and the call's
        // expression gives their types (none if there is no expression, so that reading fails).
        unsafe {
            let arguments = (*self.0).args.as_slice((*self.0).nargs as usize);
            if arguments.len() != N {
                crate::error::mismatch(format!(
                    "a function got {} arguments in place of {N}",
                    arguments.len()
                ));
            }
            std::array::from_fn(|n| {
                let type_oid = pg_sys::get_fn_expr_argtype((*self.0).flinfo, n as i32);
                Value::new(
                    (!arguments[n].isnull).then_some(arguments[n].value),
                    type_oid,
                )
            })
        }
    }

    pub fn finish(&self, result: Value) -> Datum {
        // SAFETY: the call info is live.
        unsafe { (*self.0).isnull = result.is_null() };
        result.datum.unwrap_or(Datum::from(0))
    }

    /// Starts the result of a function that returns a table.
    pub fn rows(&self) -> Rows {
        // SAFETY: the executor gives a set-returning function a `ReturnSetInfo`, checked here. The
        // store and its descriptor go into the per-query context, which outlives the call.
        unsafe {
            let set = (*self.0).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            let mode = pg_sys::SetFunctionReturnMode::SFRM_Materialize;
            assert!(
                !set.is_null() && (*set).allowedModes & mode as i32 != 0,
                "a table cannot be returned here"
            );
            let random_access =
                (*set).allowedModes & pg_sys::SetFunctionReturnMode::SFRM_Materialize_Random as i32;
            let outer = pg_sys::MemoryContextSwitchTo((*(*set).econtext).ecxt_per_query_memory);
            let columns = pg_sys::CreateTupleDescCopy((*set).expectedDesc);
            let store = pg_sys::tuplestore_begin_heap(random_access != 0, false, pg_sys::work_mem);
            pg_sys::MemoryContextSwitchTo(outer);
            (*set).returnMode = mode;
            (*set).setResult = store;
            (*set).setDesc = columns;
            Rows { store, columns }
        }
    }
}

pub struct Rows {
    store: *mut pg_sys::Tuplestorestate,
    columns: pg_sys::TupleDesc,
}

impl Rows {
    pub fn add<const N: usize>(&mut self, row: [Value; N]) {
        let (mut datums, mut nulls) = ([Datum::from(0); N], [true; N]);
        // SAFETY: `spread` refuses a descriptor without exactly N columns, and the store copies the
        // row.
        unsafe {
            spread(&row, self.columns, datums.as_mut_ptr(), nulls.as_mut_ptr());
            pg_sys::tuplestore_putvalues(
                self.store,
                self.columns,
                datums.as_mut_ptr(),
                nulls.as_mut_ptr(),
            );
        }
    }
}
