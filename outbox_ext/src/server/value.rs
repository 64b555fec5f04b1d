//! Conversions between Rust values and datums, each tagged with its SQL type.

use std::ffi::CStr;

use pgrx::datum::{FromDatum, IntoDatum};
use pgrx::pg_sys::{self, Datum, Oid};

/// A datum with its type, or NULL. Valid until the current SQL function returns, or, when it
/// comes from a scanned row, until the scan moves on.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) datum: Option<Datum>,
    pub(super) type_oid: Oid,
    origin: std::marker::PhantomData<&'a ()>,
}

/// A `timestamptz`: microseconds since 2000, by the database's clock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub const MIN: Time = Time(i64::MIN);
    pub const MAX: Time = Time(i64::MAX);

    pub fn plus(self, micros: i64) -> Time {
        Time(self.0.saturating_add(micros))
    }
}

impl<'a> Value<'a> {
    /// # Safety
    /// `datum` must be a value of the type `type_oid` that lives for `'a`.
    pub(super) unsafe fn new(datum: Option<Datum>, type_oid: Oid) -> Self {
        Value {
            datum,
            type_oid,
            origin: std::marker::PhantomData,
        }
    }

    pub fn is_null(self) -> bool {
        self.datum.is_none()
    }

    /// The datum, after checking that it has the type that the caller is about to read it as.
    pub(super) fn expect(self, type_oid: Oid) -> Option<Datum> {
        if self.datum.is_some() && self.type_oid != type_oid {
            crate::error::mismatch(format!(
                "found type {:?} where {type_oid:?} was expected",
                self.type_oid
            ));
        }
        self.datum
    }

    fn read<T: FromDatum + IntoDatum>(self) -> Option<T> {
        let datum = self.expect(T::type_oid())?;
        // SAFETY: the datum is a live value of T's SQL type; pgrx detoasts it where needed.
        unsafe { T::from_polymorphic_datum(datum, false, self.type_oid) }
    }

    pub fn boolean(self) -> Option<bool> {
        self.read()
    }

    pub fn int(self) -> Option<i32> {
        self.read()
    }

    pub fn bigint(self) -> Option<i64> {
        self.read()
    }

    pub fn text(self) -> Option<&'a str> {
        self.read()
    }

    /// The bytes of a `text`, without a check of their encoding, which the server has done already.
    pub fn text_bytes(self) -> Option<&'a [u8]> {
        Value {
            datum: self.expect(pg_sys::TEXTOID),
            type_oid: pg_sys::BYTEAOID,
            ..self
        }
        .bytes()
    }

    pub fn uuids(self) -> Option<Vec<Option<[u8; 16]>>> {
        let uuids = self.read::<Vec<Option<pgrx::Uuid>>>()?;
        Some(
            uuids
                .into_iter()
                .map(|uuid| uuid.map(|uuid| *uuid.as_bytes()))
                .collect(),
        )
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        let value = self
            .expect(pg_sys::BYTEAOID)?
            .cast_mut_ptr::<pg_sys::varlena>();
        // SAFETY: the datum is a live bytea. It is read in place only if it is neither external nor
        // compressed.
        unsafe {
            if pgrx::varlena::varatt_is_1b_e(value) || pgrx::varlena::varatt_is_4b_c(value) {
                return self.read();
            }
            Some(pgrx::varlena::varlena_to_byte_slice(value))
        }
    }

    pub fn uuid(self) -> Option<[u8; 16]> {
        self.read::<pgrx::Uuid>().map(|uuid| *uuid.as_bytes())
    }

    pub fn ints(self) -> Option<Vec<i32>> {
        self.read()
    }

    pub fn bigints(self) -> Option<Vec<i64>> {
        self.read()
    }

    pub fn texts(self) -> Option<Vec<Option<String>>> {
        self.read()
    }

    pub fn time(self) -> Option<Time> {
        self.expect(pg_sys::TIMESTAMPTZOID)
            .map(|datum| Time(datum.value() as i64))
    }

    /// An interval in microseconds, converted as in `outbox._duration`: a year is 365.25 days, and
    /// a month is 30 days.
    pub fn micros(self) -> Option<i64> {
        let datum = self.expect(pg_sys::INTERVALOID)?;
        // SAFETY: an interval datum points to an `Interval`.
        let span = unsafe { datum.cast_mut_ptr::<pg_sys::Interval>().read_unaligned() };
        const DAY: i128 = 86_400_000_000;
        let (years, months) = (i128::from(span.month / 12), i128::from(span.month % 12));
        let micros = years * DAY * 1461 / 4
            + (months * 30 + i128::from(span.day)) * DAY
            + i128::from(span.time);
        Some(micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// The uncompressed size of a `jsonb` or `bytea`, without fetching it.
    pub fn size(self) -> usize {
        let type_oid = if self.type_oid == pg_sys::JSONBOID {
            pg_sys::JSONBOID
        } else {
            pg_sys::BYTEAOID
        };
        // SAFETY: both types are varlenas.
        self.expect(type_oid).map_or(
            0,
            |datum| unsafe { pg_sys::toast_raw_datum_size(datum) } - pg_sys::VARHDRSZ,
        )
    }

    /// `nullif(value, 'null')` for a `jsonb`.
    pub fn unless_json_null(self) -> Self {
        const STORED_SIZE_OF_NULL: usize = 8;
        match self.size() == STORED_SIZE_OF_NULL && self.json_text() == Some(b"null") {
            true => NULL,
            false => self,
        }
    }

    /// The bytes of `value::text` for a `jsonb`.
    pub fn json_text(self) -> Option<&'a [u8]> {
        let datum = self.expect(pg_sys::JSONBOID)?;
        // SAFETY: `jsonb_out` takes a jsonb and returns a C string in the call's memory context.
        unsafe {
            pgrx::direct_function_call::<&CStr>(pg_sys::jsonb_out, &[Some(datum)])
                .map(CStr::to_bytes)
        }
    }
}

macro_rules! into_value {
    ($($rust:ty),*) => {$(
        impl From<$rust> for Value<'_> {
            fn from(value: $rust) -> Self {
                // SAFETY: pgrx copies the value into the call's memory context as its own SQL type.
                unsafe { Value::new(value.into_datum(), <$rust as IntoDatum>::type_oid()) }
            }
        }
    )*};
}
into_value!(
    bool,
    i32,
    i64,
    &str,
    &[u8],
    &[i64],
    Vec<i32>,
    Vec<String>,
    pgrx::Uuid
);

impl From<[u8; 16]> for Value<'_> {
    fn from(uuid: [u8; 16]) -> Self {
        pgrx::Uuid::from_bytes(uuid).into()
    }
}

impl From<Time> for Value<'_> {
    fn from(time: Time) -> Self {
        // SAFETY: a timestamptz is an i64 passed by value.
        unsafe { Value::new(Some(time.0.into()), pg_sys::TIMESTAMPTZOID) }
    }
}

impl<'a> Value<'a> {
    /// A value of the type `name`.
    pub fn name(name: &'a pg_sys::NameData) -> Self {
        // SAFETY: a name is passed by reference, and this one lives for `'a`.
        unsafe { Value::new(Some(std::ptr::from_ref(name).into()), pg_sys::NAMEOID) }
    }
}

pub const NULL: Value<'static> = Value {
    datum: None,
    type_oid: Oid::INVALID,
    origin: std::marker::PhantomData,
};

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(NULL, Into::into)
    }
}

/// The type of a column, counted from zero.
///
/// # Safety
/// `columns` must be a valid tuple descriptor.
#[inline]
pub(super) unsafe fn column_type(columns: pg_sys::TupleDesc, column: usize) -> Oid {
    // SAFETY: the caller vouches for the descriptor, and the column is checked to be in it. pgrx's
    // wrapper would cost two calls for every value.
    unsafe {
        let count = (*columns).natts as usize;
        if column >= count {
            crate::error::mismatch(format!("column {} is missing", column + 1));
        }
        #[cfg(not(feature = "pg18"))]
        let attributes = (*columns).attrs.as_ptr();
        #[cfg(feature = "pg18")]
        let attributes = (*columns)
            .compact_attrs
            .as_ptr()
            .add(count)
            .cast::<pg_sys::FormData_pg_attribute>();
        (*attributes.add(column)).atttypid
    }
}

/// Copies a row into the two arrays that PostgreSQL wants, checking it against `columns`.
///
/// # Safety
/// `columns` must be valid, and both arrays must have room for as many values as it has columns.
pub(super) unsafe fn spread(
    row: &[Value],
    columns: pg_sys::TupleDesc,
    datums: *mut Datum,
    nulls: *mut bool,
) {
    // SAFETY: the row is checked to be exactly as long as the descriptor, hence as the arrays.
    unsafe {
        if (*columns).natts as usize != row.len() {
            crate::error::mismatch(format!(
                "found {} columns where {} were expected",
                (*columns).natts,
                row.len()
            ));
        }
        for (column, value) in row.iter().enumerate() {
            *datums.add(column) = value
                .expect(column_type(columns, column))
                .unwrap_or(Datum::from(0));
            *nulls.add(column) = value.is_null();
        }
    }
}
