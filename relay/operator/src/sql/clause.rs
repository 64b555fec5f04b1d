//! `FROM ... WHERE ...`, built from the conditions that are set. Their values go as one array, `$1`.

use std::fmt::Display;

use tokio_postgres::types::{ToSql, Type};

pub struct Clause {
    pub view: &'static str,
    conditions: Vec<String>,
    values: Vec<String>,
}

impl Clause {
    pub fn new(view: &'static str) -> Self {
        Clause {
            view,
            conditions: vec!["true".into()],
            values: Vec::new(),
        }
    }

    /// Adds the condition if there is a value, which each `?` stands for.
    pub fn and(&mut self, condition: &str, value: &Option<impl ToString>) {
        if let Some(value) = value {
            self.values.push(value.to_string());
            self.conditions
                .push(condition.replace('?', &format!("$1[{}]", self.values.len())));
        }
    }

    pub fn parameter(&self) -> (&(dyn ToSql + Sync), Type) {
        (&self.values, Type::TEXT_ARRAY)
    }
}

impl Display for Clause {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "FROM outbox.{} e WHERE {}",
            self.view,
            self.conditions.join(" AND ")
        )
    }
}
