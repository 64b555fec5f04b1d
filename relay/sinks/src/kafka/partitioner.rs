//! Puts a record into a given partition's queue at once, or makes it fail.
//!
//! Naming the partition in the record is not enough for a [run](super::runs). While librdkafka has
//! no metadata for the topic, it keeps records aside, and later hands them to the partition one by
//! one. Only a partitioner learns whether a record was assigned during the call that queued it.

use std::cell::Cell;

use rdkafka::producer::Partitioner;

/// librdkafka fails a record whose partition does not exist.
const NO_PARTITION: i32 = i32::MAX;

thread_local! {
    /// The partition of the record that this thread is queueing.
    static PARTITION: Cell<Option<i32>> = const { Cell::new(None) };
}

pub struct Chosen;

impl Chosen {
    /// Runs `queue`, which queues one record that has a key. Also returns whether the record has
    /// reached the partition's queue. If it has not, it never will.
    pub fn assign<T>(partition: i32, queue: impl FnOnce() -> T) -> (T, bool) {
        PARTITION.set(Some(partition));
        (queue(), PARTITION.take().is_none())
    }
}

impl Partitioner for Chosen {
    fn partition(&self, _: &str, _: Option<&[u8]>, _: i32, _: impl Fn(i32) -> bool) -> i32 {
        PARTITION.take().unwrap_or(NO_PARTITION)
    }
}

/// The partition that the Java client chooses for this key.
#[cfg(feature = "schema-registry")]
#[allow(unsafe_code)]
pub fn of_key(key: &str, partitions: i32) -> i32 {
    use std::ptr::{null, null_mut};

    // SAFETY: the function reads only the key's bytes and the count, which is above zero.
    unsafe {
        rdkafka::bindings::rd_kafka_msg_partitioner_murmur2(
            null(),
            key.as_ptr().cast(),
            key.len(),
            partitions,
            null_mut(),
            null_mut(),
        )
    }
}
