//! Reads the caller's name and rights from a validated token. Providers differ in which claims they
//! use for these.

use outbox_config::Admin;
use serde_json::Value;

use super::caller::{Caller, SCOPES};

pub struct Claims {
    /// The claim that lists the rights, or none if the scopes are the rights.
    rights: Option<String>,
    actor: Option<String>,
    scope_prefix: String,
}

/// The strings in a claim, which may be one string or an array. A name with dots is first tried as
/// a top-level claim, and then as a path through nested objects.
pub fn strings<'a>(token: &'a Value, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let nested = || name.split('.').fold(token, |object, step| &object[step]);
    let claim = token.get(name).unwrap_or_else(nested);
    let items = claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

impl Claims {
    pub fn new(admin: &Admin) -> Self {
        Claims {
            rights: admin
                .rights_claim
                .clone()
                .filter(|claim| claim != "scope" && claim != "scp"),
            actor: admin.actor_claim.clone(),
            scope_prefix: admin.scope_prefix.clone(),
        }
    }

    /// The `scope` that the console asks the provider for. It includes the outbox's scopes only if
    /// the scopes are the rights.
    pub fn wanted_scope(&self) -> String {
        let ours = SCOPES.iter().filter(|_| self.rights.is_none());
        ours.fold("openid".into(), |all, scope| {
            format!("{all} {}{scope}", self.scope_prefix)
        })
    }

    pub fn caller(&self, token: &Value) -> Caller {
        // Only scopes are split at spaces. The name of a role or a group may contain spaces, and a
        // word within such a name must not count as a right.
        let rights: Vec<_> = match &self.rights {
            Some(claim) => strings(token, claim).collect(),
            None => strings(token, "scope")
                .chain(strings(token, "scp"))
                .flat_map(str::split_whitespace)
                .collect(),
        };
        let without_prefix = |right: &str| {
            right
                .strip_prefix(&self.scope_prefix)
                .unwrap_or(right)
                .into()
        };
        let named = self.actor.iter().flat_map(|claim| strings(token, claim));
        Caller {
            subject: named
                .chain(strings(token, "sub"))
                .next()
                .unwrap_or_default()
                .into(),
            scopes: rights.into_iter().map(without_prefix).collect(),
        }
    }
}
