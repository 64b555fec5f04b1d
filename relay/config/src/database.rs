//! The settings under `[databases.NAME]`, or those of the one database that has no name.

use serde::Deserialize;

use super::Secret;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Database {
    #[serde(skip)]
    pub name: Option<String>,
    pub url: Option<Secret>,
    pub password: Option<Secret>,
    /// Sign in with a token of AWS IAM in place of a password.
    pub aws_iam: Option<bool>,
    /// A separate login for the admin API, so that the login in `url` needs only a worker's rights.
    pub admin_url: Option<Secret>,
}

impl Database {
    /// The name of this database's URL setting, for error messages.
    pub fn setting(&self) -> String {
        self.name.as_ref().map_or("database_url".into(), |name| {
            format!("databases.{name}.url")
        })
    }
}
