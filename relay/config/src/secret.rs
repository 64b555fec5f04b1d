//! A setting that may be secret: written out, or `{ env = "NAME" }`, or `{ file = "/path" }`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use toml::Value;

/// Has no `Debug` or `Display`, so that it cannot reach a log.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Secret {
    Plain(String),
    Env(String),
    File(PathBuf),
}

impl TryFrom<Value> for Secret {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let only = |key| {
            value
                .as_table()
                .filter(|table| table.len() == 1)?
                .get(key)?
                .as_str()
        };
        match (&value, only("env"), only("file")) {
            (Value::String(text), ..) => Ok(Secret::Plain(text.clone())),
            (_, Some(name), _) => Ok(Secret::Env(name.into())),
            (_, _, Some(path)) => Ok(Secret::File(path.into())),
            _ => Err(r#"expected a string in quotes, { env = "NAME" } or { file = "/path" }"#),
        }
    }
}

impl Secret {
    /// Deserializes a list of secrets, and accepts a single secret as a list of one. Otherwise
    /// serde would refuse the single secret with an error that quotes it.
    pub fn one_or_more<'de, D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<Self>, D::Error> {
        let values = match Value::deserialize(deserializer)? {
            Value::Array(values) => values,
            value => vec![value],
        };
        values
            .into_iter()
            .map(|value| Secret::try_from(value).map_err(serde::de::Error::custom))
            .collect()
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Secret::File(path) => Some(path),
            _ => None,
        }
    }

    /// Substitutes `text` for a secret that comes from a variable or a file, so that the settings
    /// can be checked on a machine that does not have the secrets.
    pub fn or_stand_in(&self, text: &str) -> Self {
        match self {
            Secret::Plain(_) => self.clone(),
            _ => Secret::Plain(text.into()),
        }
    }

    pub fn reveal(&self) -> Result<String> {
        match self {
            Secret::Plain(text) => Ok(text.clone()),
            Secret::Env(name) => std::env::var(name)
                .map_err(|_| anyhow!("the variable {name} is not set to UTF-8 text")),
            Secret::File(path) => Ok(super::file::read_text(path)?
                .trim_end_matches(['\r', '\n'])
                .to_owned()),
        }
    }
}
