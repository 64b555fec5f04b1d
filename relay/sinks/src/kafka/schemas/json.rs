//! Checks a payload against a JSON Schema.

use std::collections::BTreeSet;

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

/// What a schema says about the value at its place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Describes {
    Whole,
    /// Another schema applies to the same value, and may name more fields.
    Part,
}

/// The schemas within a document that a value can be checked against, by their JSON pointers.
type Used = BTreeSet<(String, Describes)>;

fn find_used(document: &Value, pointer: String, describes: Describes, used: &mut Used) {
    let Some(Value::Object(schema)) = document.pointer(&pointer) else {
        return;
    };
    if !used.insert((pointer.clone(), describes)) {
        return;
    }
    let ways_to_name_fields = ["properties", "allOf", "anyOf", "oneOf", "$ref", "if"]
        .into_iter()
        .filter(|keyword| schema.contains_key(*keyword));
    let of_choices = match ways_to_name_fields.count() {
        1 => describes,
        _ => Describes::Part,
    };
    for (keyword, value) in schema {
        let own = format!("{pointer}/{keyword}");
        let each = |count: usize| (0..count).map(|index| format!("{own}/{index}")).collect();
        let (inner, describes): (Vec<String>, _) = match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => {
                let escaped = named
                    .keys()
                    .map(|name| name.replace('~', "~0").replace('/', "~1"));
                (
                    escaped.map(|name| format!("{own}/{name}")).collect(),
                    describes,
                )
            }
            ("items" | "additionalProperties", _) => (vec![own], describes),
            ("anyOf" | "oneOf", Value::Array(choices)) => (each(choices.len()), of_choices),
            ("$ref", Value::String(target)) => (
                Vec::from_iter(target.strip_prefix('#').map(String::from)),
                of_choices,
            ),
            ("allOf", Value::Array(parts)) => (each(parts.len()), Describes::Part),
            ("if" | "then" | "else" | "not", _) => (vec![own], Describes::Part),
            _ => continue,
        };
        for pointer in inner {
            find_used(document, pointer, describes, used);
        }
    }
}

/// JSON Schema allows any field that a schema does not mention. A mistyped or forgotten field would
/// then reach consumers unnoticed, so this forbids other fields wherever the schema is silent.
fn forbid_other_fields(document: &mut Value, used: &Used) {
    let is_whole = |pointer: &String| !used.contains(&(pointer.clone(), Describes::Part));
    for (pointer, _) in used.iter().filter(|(pointer, _)| is_whole(pointer)) {
        if let Some(Value::Object(schema)) = document.pointer_mut(pointer)
            && schema.contains_key("properties")
            && !ABOUT_OTHER_FIELDS
                .iter()
                .any(|keyword| schema.contains_key(*keyword))
        {
            schema.insert("additionalProperties".into(), false.into());
        }
    }
}

pub struct JsonSchema {
    validator: Validator,
    /// Every name in a `properties`.
    field_names: BTreeSet<String>,
}

impl JsonSchema {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut document, mut used) = (serde_json::from_str(text)?, Used::new());
        find_used(&document, String::new(), Describes::Whole, &mut used);
        forbid_other_fields(&mut document, &used);
        let field_names = used
            .iter()
            .filter_map(|(pointer, _)| document.pointer(pointer)?.get("properties")?.as_object())
            .flat_map(|properties| properties.keys().cloned())
            .collect();
        Ok(JsonSchema {
            validator: jsonschema::validator_for(&document).map_err(|error| anyhow!("{error}"))?,
            field_names,
        })
    }

    pub fn validate(&self, json: &[u8]) -> Result<(), Misfit> {
        let value = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        self.validator
            .validate(&value)
            .map_err(|error| match error.instance_path().as_str() {
                "" => error.masked().to_string(),
                pointer => format!("{}: {}", self.path(&value, pointer), error.masked()),
            })
    }

    /// Names a place in the payload. A map's keys are data, so each becomes `*`.
    fn path(&self, payload: &Value, pointer: &str) -> String {
        let steps = pointer.match_indices('/').zip(pointer.split('/').skip(1));
        let names = steps.map(|((start, _), name)| {
            let is_index = payload
                .pointer(&pointer[..start])
                .is_some_and(Value::is_array);
            if is_index || self.field_names.contains(name) {
                name
            } else {
                "*"
            }
        });
        names.collect::<Vec<_>>().join(".")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(schema: &Value, payload: Value) -> Result<(), Misfit> {
        JsonSchema::parse(&schema.to_string())
            .unwrap()
            .validate(payload.to_string().as_bytes())
    }

    #[test]
    fn other_fields_are_refused_except_where_several_schemas_describe_one_object() {
        let schema = json!({
            "properties": {
                "id": {},
                "address": { "$ref": "#/$defs/address" },
                "buyer": { "allOf": [{ "$ref": "#/$defs/person" }, { "properties": { "vat": {} } }] },
            },
            "oneOf": [{ "$ref": "#/$defs/card" }],
            "$defs": {
                "card": { "properties": { "pan": {} } },
                "person": { "properties": { "name": {} } },
                "address": { "properties": { "city": {}, "former": { "$ref": "#/$defs/address" } } },
            },
        });
        let valid = json!({ "id": 1, "pan": "x", "buyer": { "name": "a", "vat": 1 } });
        assert_eq!(check(&schema, valid), Ok(()));
        let mistyped = check(&schema, json!({ "address": { "former": { "ctiy": 1 } } }));
        assert!(mistyped.unwrap_err().contains("'ctiy' was unexpected"));
    }

    #[test]
    fn a_misfit_names_fields_and_indexes_but_no_key_of_a_map() {
        let amounts = json!({ "items": { "type": "integer" } });
        let schema = json!({ "properties": { "balances": { "additionalProperties": amounts } } });
        let misfit = check(&schema, json!({ "balances": { "4111": [1, "x"] } }));
        assert_eq!(
            misfit.unwrap_err(),
            r#"balances.*.1: value is not of type "integer""#
        );
    }
}
