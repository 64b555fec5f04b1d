//! Turns results into JSON responses.

use axum::Json;
use serde_json::Value;

use super::problem::Problem;

pub type Answer = Result<Json<Value>, Problem>;

/// Wraps the value in a response. Ids and sequence numbers are sent as strings, because JavaScript
/// rounds numbers above 2^53.
pub fn answer(value: impl Into<Value>) -> Answer {
    fn quote_ids(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(quote_ids),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| match field {
                Value::Number(number)
                    if name == "id"
                        || name.ends_with("_id")
                        || name == "copy_of"
                        || name == "sequence_no" =>
                {
                    *field = number.to_string().into()
                }
                _ => quote_ids(field),
            }),
            _ => {}
        }
    }
    let mut value = value.into();
    quote_ids(&mut value);
    Ok(Json(value))
}
