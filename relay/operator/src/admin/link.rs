//! Signing in by a link that works once.

use std::sync::Mutex;

use super::caller::{ADMIN, Caller, random_token};
use super::problem::Problem;

pub struct OneTimeLink {
    code: Mutex<Option<String>>,
    token: String,
    actor: String,
}

/// Compares in constant time, so that the timing does not reveal the secret.
fn is_same(given: &str, secret: &str) -> bool {
    given.len() == secret.len() && openssl::memcmp::eq(given.as_bytes(), secret.as_bytes())
}

impl OneTimeLink {
    pub fn new(code: String, actor: String) -> Self {
        OneTimeLink {
            code: Mutex::new(Some(code)),
            token: random_token(),
            actor,
        }
    }

    pub fn redeem(&self, code: &str) -> Result<String, Problem> {
        let redeemed = self
            .code
            .lock()
            .unwrap()
            .take_if(|secret| is_same(code, secret));
        redeemed
            .map(|_| self.token.clone())
            .ok_or_else(Self::ask_for_another)
    }

    pub fn check(&self, token: &str) -> Result<Caller, Problem> {
        let caller = Caller {
            subject: self.actor.clone(),
            scopes: vec![ADMIN.into()],
        };
        is_same(token, &self.token)
            .then_some(caller)
            .ok_or_else(Self::ask_for_another)
    }

    pub fn ask_for_another() -> Problem {
        Problem::unauthorized(
            "The console's link works once. Run outbox-relay console again for a new one.",
        )
    }
}
