//! How long a `jsonb` would be as text, without printing it.

use pgrx::pg_sys::{self, JsonbIteratorToken, JsonbValue, jbvType};

use super::value::Value;

/// A lower bound on the size of the `jsonb` as text. Its stored size is no guide, because a number
/// stored in ten bytes can print as 131,072 digits.
pub fn least_text_size(json: Value) -> usize {
    let Some(datum) = json.expect(pg_sys::JSONBOID) else {
        return 0;
    };
    let (mut size, mut item) = (0, JsonbValue::default());
    // SAFETY: the datum is a live jsonb. The iterator fills in `item` for each key, value and
    // element, and its type says which member of the union is set.
    unsafe {
        let json = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast::<pg_sys::Jsonb>();
        let mut items = pg_sys::JsonbIteratorInit(&raw mut (*json).root);
        loop {
            match pg_sys::JsonbIteratorNext(&mut items, &mut item, false) {
                JsonbIteratorToken::WJB_DONE => return size,
                JsonbIteratorToken::WJB_KEY
                | JsonbIteratorToken::WJB_VALUE
                | JsonbIteratorToken::WJB_ELEM => {}
                _ => continue,
            }
            size += match item.type_ {
                jbvType::jbvString => item.val.string.len as usize + 2,
                jbvType::jbvNumeric => least_digits(pgrx::varlena::varlena_to_byte_slice(
                    item.val.numeric.cast(),
                )),
                _ => 4,
            };
        }
    }
}

/// A lower bound on the digits of a stored `numeric`, read from its header as PostgreSQL's
/// `numeric.c` describes it. No server function tells a number's magnitude without printing it, and
/// `pg_upgrade` depends on this format staying fixed.
fn least_digits(number: &[u8]) -> usize {
    const IS_SHORT: u16 = 0x8000;
    let header = u16::from_ne_bytes([number[0], number[1]]);
    // The weight counts the groups of four digits that follow the first group, before the point.
    let (scale, weight) = match header & IS_SHORT {
        0 => (
            header & 0x3fff,
            i16::from_ne_bytes([number[2], number[3]]).max(0) as u16,
        ),
        _ if header & 0x40 == 0 => (header >> 7 & 0x3f, header & 0x3f),
        _ => (header >> 7 & 0x3f, 0),
    };
    1 + usize::from(scale) + 4 * usize::from(weight)
}
