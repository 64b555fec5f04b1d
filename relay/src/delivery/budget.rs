//! How much of a destination's backlog the relay holds at once.
//!
//! It counts keys, not entries, so that a slow key with a long queue takes up one place.

use tokio::sync::watch;

#[derive(Clone, Copy)]
struct Room {
    keys: isize,
    bytes: isize,
}

impl Room {
    fn suffices(self) -> bool {
        self.keys > 0 && self.bytes >= 0
    }
}

pub struct Budget {
    room: watch::Sender<Room>,
    bytes_per_claim: usize,
}

impl Budget {
    pub fn new(keys: usize, bytes: usize) -> Self {
        let bytes_per_claim = bytes / 4;
        Budget {
            room: watch::Sender::new(Room { keys: keys as isize, bytes: (bytes - bytes_per_claim) as isize }),
            bytes_per_claim,
        }
    }

    pub fn bytes_per_claim(&self) -> usize {
        self.bytes_per_claim
    }

    /// Returns when one more claim fits.
    pub async fn has_room(&self) {
        _ = self.room.subscribe().wait_for(|room| room.suffices()).await;
    }

    /// Takes the place of one key until the result is dropped. However large, one key leaves room for others.
    pub fn take(&self, bytes: usize) -> Share {
        let bytes = bytes.min(2 * self.bytes_per_claim);
        change(&self.room, -1, -(bytes as isize));
        Share { room: self.room.clone(), bytes: bytes as isize }
    }
}

pub struct Share {
    room: watch::Sender<Room>,
    bytes: isize,
}

impl Drop for Share {
    fn drop(&mut self) {
        change(&self.room, 1, self.bytes);
    }
}

fn change(room: &watch::Sender<Room>, keys: isize, bytes: isize) {
    room.send_if_modified(|room| {
        let before = std::mem::replace(room, Room { keys: room.keys + keys, bytes: room.bytes + bytes });
        room.suffices() && !before.suffices()
    });
}
