//! Decides when a claim takes only one entry of each key.
//!
//! If there are enough keys, such a claim is finished by a single batch, which frees all its keys.
//! But where keys have queues, one entry each is the dearest way to claim, and such a claim cannot
//! show that. So now and then an ordinary claim checks whether the keys are still that many.

/// The checks become rarer while they agree, until they are this many claims apart.
const MOST_BETWEEN_CHECKS: u32 = 64;

#[derive(Default)]
pub struct Variety {
    /// How many claims in a row had enough different keys to nearly fill a batch.
    streak: u32,
}

impl Variety {
    pub fn wants_one_each(&self) -> bool {
        let is_check =
            self.streak.is_power_of_two() || self.streak.is_multiple_of(MOST_BETWEEN_CHECKS);
        !is_check
    }

    pub fn claimed(&mut self, has_many_keys: bool) {
        self.streak = if has_many_keys {
            self.streak.wrapping_add(1)
        } else {
            0
        };
    }
}
