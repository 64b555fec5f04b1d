//! Conditions on times that a user has typed, either as a date or as an age such as `90m`.

use anyhow::{Result, ensure};

use super::Invalid;
use super::clause::Clause;

pub const ADVICE: &str =
    "write a time as 2026-03-01, as '2026-03-01 14:00+01', or as how long ago, such as 90m";

/// Whether the text begins like 12/01/2026, where either number could be the month.
fn is_ambiguous(text: &str) -> bool {
    let mut parts = text
        .split(['/', '.', '-'])
        .map(|part| part.trim().parse::<u32>());
    matches!(
        (parts.next(), parts.next(), parts.next()),
        (Some(Ok(first @ 1..=12)), Some(Ok(second @ 1..=12)), Some(_)) if first != second
    )
}

impl Clause {
    /// Adds a `comparison` with the time, such as `created_at >=`. PostgreSQL parses a date, and an
    /// age is counted back from the database's clock.
    pub fn and_time(&mut self, comparison: &str, time: &Option<String>) -> Result<()> {
        let Some(text) = time.as_deref().map(str::trim) else {
            return Ok(());
        };
        ensure!(
            !is_ambiguous(text),
            Invalid(format!("the month in {text:?} is ambiguous; {ADVICE}"))
        );
        match humantime::parse_duration(text.trim_end_matches("ago").trim()) {
            Ok(age) => self.and(
                &format!("{comparison} now() - make_interval(secs => ?::float8)"),
                &Some(age.as_secs_f64()),
            ),
            Err(_) => self.and(&format!("{comparison} ?::timestamptz"), &Some(text)),
        }
        Ok(())
    }
}
