//! Builds `FROM ... WHERE ...` from the conditions that are set. The values of all conditions are
//! passed as one text array, `$1`.

use std::fmt::Display;

use tokio_postgres::types::{ToSql, Type};

pub struct Clause {
    view: &'static str,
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

    /// Stores the value, and returns the condition with each `?` replaced by a reference to the
    /// value. Returns `true` if there is no value.
    pub fn bind(&mut self, condition: &str, value: &Option<impl ToString>) -> String {
        value.as_ref().map_or("true".into(), |value| {
            self.values.push(value.to_string());
            condition.replace('?', &format!("$1[{}]", self.values.len()))
        })
    }

    pub fn require(&mut self, condition: String) {
        self.conditions.push(condition);
    }

    pub fn and(&mut self, condition: &str, value: &Option<impl ToString>) {
        let condition = self.bind(condition, value);
        self.require(condition);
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
