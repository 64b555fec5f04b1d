//! Tables for people and JSON for scripts.

use std::io::Write;

use serde_json::Value;

use crate::printable;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as JSON under `--json`, and otherwise the result of `text`.
    pub fn print(self, value: &impl serde::Serialize, text: impl FnOnce() -> String) {
        let text = if self.json {
            printable::json(&serde_json::to_string_pretty(value).expect("JSON has string keys"))
        } else {
            text()
        };
        // A closed pipe, as with `| head`, is no error.
        _ = writeln!(std::io::stdout(), "{}", text.trim_end());
    }
}

/// Formats a value on one line. If the column's `name` marks it as a timestamp, the fraction of a
/// second is dropped.
pub fn cell(name: &str, value: &Value) -> String {
    let text = match value {
        Value::Null => return "-".into(),
        Value::String(time) if name == "at" || name.ends_with("_at") => {
            match time.split_once('.') {
                Some((seconds, rest)) => format!(
                    "{seconds}{}",
                    rest.trim_start_matches(|c: char| c.is_ascii_digit())
                ),
                None => time.clone(),
            }
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    printable::line(&text)
}

pub fn table(rows: &[Value], columns: &[&str]) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_preset(comfy_table::presets::NOTHING)
        .set_header(columns.iter().map(|name| name.to_uppercase()));
    for row in rows {
        table.add_row(columns.iter().map(|name| {
            let text = cell(name, &row[name]);
            text.char_indices()
                .nth(120)
                .map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
        }));
    }
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}
