//! Checks a payload against a JSON Schema.

use anyhow::{Result, anyhow};
use jsonschema::Validator;
use serde_json::Value;

use super::Misfit;

/// With any of these, a schema itself says what other fields may be there.
const ABOUT_OTHER_FIELDS: [&str; 8] = [
    "additionalProperties",
    "unevaluatedProperties",
    "patternProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "$ref",
    "if",
];

pub fn parse(text: &str) -> Result<Validator> {
    let mut schema = serde_json::from_str(text)?;
    // With `allOf`, a definition may describe only a part of an object.
    close(&mut schema, !text.contains("\"allOf\""));
    jsonschema::validator_for(&schema).map_err(|error| anyhow!("{error}"))
}

/// JSON Schema allows any field that a schema does not mention. A mistyped or forgotten field would
/// then reach consumers unnoticed, so this forbids other fields wherever the schema is silent.
fn close(schema: &mut Value, with_definitions: bool) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    let is_silent = !ABOUT_OTHER_FIELDS
        .iter()
        .any(|keyword| schema.contains_key(*keyword));
    let has_fields = schema.contains_key("properties");
    if has_fields && is_silent {
        schema.insert("additionalProperties".into(), false.into());
    }
    for (keyword, value) in schema {
        let inner: Vec<&mut Value> = match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => named.values_mut().collect(),
            ("$defs" | "definitions", Value::Object(named)) if with_definitions => {
                named.values_mut().collect()
            }
            ("anyOf" | "oneOf", Value::Array(choices)) if !has_fields => {
                choices.iter_mut().collect()
            }
            ("items" | "additionalProperties", one) => vec![one],
            _ => Vec::new(),
        };
        inner
            .into_iter()
            .for_each(|schema| close(schema, with_definitions));
    }
}

pub fn validate(validator: &Validator, json: &[u8]) -> Result<(), Misfit> {
    let value = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    validator
        .validate(&value)
        .map_err(|error| match error.instance_path().as_str() {
            "" => error.masked().to_string(),
            path => format!(
                "{}: {}",
                path.trim_start_matches('/').replace('/', "."),
                error.masked()
            ),
        })
}
