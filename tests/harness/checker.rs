//! Compares what arrived with what was committed. It knows nothing of the outbox or its tables.

use std::collections::{HashMap, HashSet};

/// Assumes that each message has a unique number, and that a key's messages commit in the order of
/// their numbers.
#[derive(Default)]
pub struct Checker {
    arrived: HashSet<u64>,
    latest: HashMap<Vec<u8>, u64>,
    passed: HashSet<u64>,
    verdict: Verdict,
}

#[derive(Default, Debug, PartialEq)]
pub struct Verdict {
    pub missing: Vec<u64>,
    pub uncommitted: Vec<u64>,
    /// Messages whose first arrival came after a later message of the same key.
    pub out_of_order: Vec<u64>,
    pub repeats: usize,
}

impl Checker {
    /// A checker that lets the `passed` messages arrive after later messages of their key, because
    /// they were blocked under the policy `pass`.
    pub fn with_passed(passed: HashSet<u64>) -> Self {
        Checker {
            passed,
            ..Checker::default()
        }
    }

    pub fn arrive(&mut self, key: &[u8], number: u64) {
        if !self.arrived.insert(number) {
            self.verdict.repeats += 1;
            return;
        }
        match self.latest.get_mut(key) {
            Some(latest) if *latest > number && self.passed.contains(&number) => {}
            Some(latest) if *latest > number => self.verdict.out_of_order.push(number),
            Some(latest) => *latest = number,
            None => _ = self.latest.insert(key.into(), number),
        }
    }

    pub fn judge(mut self, committed: impl IntoIterator<Item = u64>) -> Verdict {
        self.verdict.missing = committed
            .into_iter()
            .filter(|number| !self.arrived.remove(number))
            .collect();
        self.verdict.uncommitted = self.arrived.into_iter().collect();
        self.verdict
    }
}

impl Verdict {
    /// Panics if a message is missing, uncommitted or out of order. Returns the number of repeats,
    /// which are allowed.
    #[track_caller]
    pub fn assert_clean(&self) -> usize {
        let kinds = [
            ("missing", &self.missing),
            ("uncommitted", &self.uncommitted),
            ("out of order", &self.out_of_order),
        ];
        let broken = kinds.iter().filter(|(_, numbers)| !numbers.is_empty());
        let broken: Vec<_> = broken
            .map(|(what, numbers)| {
                format!(
                    "{} {what}, such as {:?}",
                    numbers.len(),
                    &numbers[..numbers.len().min(10)]
                )
            })
            .collect();
        assert!(broken.is_empty(), "{}", broken.join("; "));
        self.repeats
    }
}

/// The first number in a payload.
pub fn number_in(payload: &[u8]) -> u64 {
    let digits = payload
        .iter()
        .skip_while(|byte| !byte.is_ascii_digit())
        .take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| number * 10 + u64::from(digit - b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(arrivals: &[u64]) -> Verdict {
        let mut checker = Checker::default();
        arrivals
            .iter()
            .for_each(|number| checker.arrive(&[*number as u8 % 2], *number));
        checker.judge(1..=4)
    }

    #[test]
    fn accepts_repeats_and_catches_what_is_planted() {
        assert_eq!(
            judge(&[2, 1, 3, 1, 3, 4]),
            Verdict {
                repeats: 2,
                ..Verdict::default()
            }
        );
        assert_eq!(judge(&[1, 2, 4]).missing, [3]);
        assert_eq!(judge(&[3, 2, 1, 3, 4]).out_of_order, [1]);
        assert_eq!(judge(&[1, 2, 3, 4, 5]).uncommitted, [5]);
    }

    #[test]
    fn lets_only_a_passed_message_be_late() {
        let mut checker = Checker::with_passed([1].into());
        [3, 1, 2]
            .into_iter()
            .for_each(|number| checker.arrive(b"k", number));
        assert_eq!(checker.judge(1..=3).out_of_order, [2]);
    }
}
