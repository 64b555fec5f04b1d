//! Hashes that stand in for keys, to keep rows and indexes narrow. The hashes are stored, so the
//! way they are computed must never change.

use crate::server::value::Time;

/// The hash function's name, as the table `_hash` stores it and `outbox._hash_name` returns it.
pub const NAME: &str = "blake3";

fn digest<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher
            .update(&(part.len() as u32).to_le_bytes())
            .update(part);
    }
    *hasher
        .finalize()
        .as_bytes()
        .first_chunk()
        .expect("a hash has 32 bytes")
}

/// An entry's lane, which is the unit of order.
///
/// The entries of a key share a lane, a hash of zero or more. If two keys collide, their entries
/// wait for each other and nothing worse happens. An entry with no key or with a `not_before` is
/// unordered, and has the lane `-id` to itself.
pub fn lane(id: i64, key: Option<&str>, not_before: Option<Time>) -> i64 {
    let ordered_key = key.filter(|_| not_before.is_none());
    ordered_key.map_or(id.wrapping_neg(), |key| {
        i64::from_le_bytes(digest(&[key.as_bytes()])) & i64::MAX
    })
}

pub fn idempotency_key(destination: i32, key: &str) -> [u8; 16] {
    digest(&[&destination.to_le_bytes(), key.as_bytes()])
}

pub fn sequence_no(destination: i32, topic: &str, key: &str, number: i64) -> [u8; 16] {
    digest(&[
        &destination.to_le_bytes(),
        topic.as_bytes(),
        key.as_bytes(),
        &number.to_le_bytes(),
    ])
}
