//! Turns plain JSON into Avro.
//!
//! The Avro library can convert JSON by itself. But it drops a field that the schema lacks, rounds
//! a decimal through a float, reads no timestamp from text, and does not say which field is wrong.
//! So this module walks the schema, and leaves only the encoding to the library.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use apache_avro::schema::{
    DecimalSchema, Name, RecordSchema, ResolvedSchema, SchemaKind, UnionSchema,
};
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{BigDecimal, Decimal, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::civil::{self, Date, DateTime, Time};
use jiff::{SignedDuration, Timestamp};
use serde_json::value::RawValue;

use super::Misfit;

/// Bounds the stack for a schema that refers to itself.
const DEEPEST: usize = 100;
/// Trying each variant of unions that contain one another can take exponential time. So the
/// conversion gives up once it has read the payload this many times, and a megabyte more.
const MOST_READINGS: usize = 1000;
/// A union's misfit joins those of its variants, and is cut to this many characters.
const LONGEST_MISFIT: usize = 500;
/// A number with a larger exponent is no decimal of any schema, and rescaling it could take for ever.
const LARGEST_EXPONENT: u64 = 1000;
const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

pub struct Avro {
    schema: Schema,
    /// The named types, to which other parts of the schema may refer.
    named: HashMap<Name, Schema>,
}

impl Avro {
    pub fn parse(text: &str) -> Result<Self> {
        let schema = Schema::parse_str(text)?;
        let named = ResolvedSchema::new(&schema)?
            .get_names()
            .iter()
            .map(|(name, &schema)| (name.clone(), schema.clone()))
            .collect();
        Ok(Avro { schema, named })
    }

    pub fn encode(&self, json: &[u8], output: &mut Vec<u8>) -> Result<(), Misfit> {
        let schema = &self.schema;
        let bytes_left = Cell::new(MOST_READINGS * json.len() + (1 << 20));
        let json = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        let top = Place {
            avro: self,
            bytes_left: &bytes_left,
            within: None,
            depth: 0,
            is_default: false,
        };
        let value = top.convert(json, schema)?;
        // The library's own errors may quote the value.
        let writer = GenericDatumWriter::builder(schema).validate(false).build();
        let written = writer.and_then(|writer| writer.write_value_ref(output, &value));
        written
            .map(drop)
            .map_err(|_| "it cannot be written as Avro".into())
    }
}

/// A place in the payload. Values stay text until their type is known, so that no digit is lost.
#[derive(Clone, Copy)]
struct Place<'a> {
    avro: &'a Avro,
    /// How much more text the whole conversion may read.
    bytes_left: &'a Cell<usize>,
    /// The enclosing place, and this place's name in it.
    within: Option<(&'a Place<'a>, &'a str)>,
    depth: usize,
    /// The value is a default of the schema's, in which each character of a string is one byte.
    is_default: bool,
}

fn read<'j, T: serde::Deserialize<'j>>(json: &'j RawValue) -> Option<T> {
    serde_json::from_str(json.get()).ok()
}

fn parse<T: std::str::FromStr>(json: &RawValue) -> Option<T> {
    read::<String>(json)?.parse().ok()
}

/// A time as a number of `unit`s: either given as that number, or as text that `since_zero` reads.
fn count<T: std::str::FromStr>(
    json: &RawValue,
    unit: SignedDuration,
    since_zero: fn(T) -> SignedDuration,
) -> Option<i64> {
    let from_text = || {
        since_zero(parse(json)?)
            .as_nanos()
            .div_euclid(unit.as_nanos())
            .try_into()
            .ok()
    };
    read(json).or_else(from_text)
}

impl<'a> Place<'a> {
    fn enter(&'a self, name: &'a str) -> Place<'a> {
        Place {
            within: Some((self, name)),
            depth: self.depth + 1,
            ..*self
        }
    }

    fn path(&self) -> String {
        match self.within {
            None => "the value".into(),
            Some((outer, name)) if outer.within.is_none() => name.into(),
            Some((outer, name)) => format!("{}.{name}", outer.path()),
        }
    }

    fn convert(&self, json: &RawValue, schema: &Schema) -> Result<Value, Misfit> {
        let wrong = || format!("{} must be {}", self.path(), expected(schema));
        if self.depth > DEEPEST {
            return Err(format!("it is nested more than {DEEPEST} deep"));
        }
        self.bytes_left
            .set(self.bytes_left.get().saturating_sub(json.get().len()));
        if self.bytes_left.get() == 0 {
            return Err("finding the variants of its unions takes too long".into());
        }
        let fields = || read::<BTreeMap<String, &RawValue>>(json).ok_or_else(wrong);
        match schema {
            Schema::Ref { name } => self.convert(json, &self.avro.named[name]),
            Schema::Record(record) => self.record(fields()?, record),
            Schema::Union(union) => self.union(json, union),
            Schema::Array(array) => {
                let items = read::<Vec<&RawValue>>(json).ok_or_else(wrong)?;
                let item = |(index, item): (usize, _)| {
                    self.enter(&index.to_string()).convert(item, &array.items)
                };
                Ok(Value::Array(
                    items
                        .into_iter()
                        .enumerate()
                        .map(item)
                        .collect::<Result<_, _>>()?,
                ))
            }
            Schema::Map(map) => {
                // A map's keys are data, so an error does not name them.
                let pair = |(key, value)| Ok((key, self.enter("*").convert(value, &map.types)?));
                Ok(Value::Map(
                    fields()?
                        .into_iter()
                        .map(pair)
                        .collect::<Result<_, Misfit>>()?,
                ))
            }
            _ => self.scalar(json, schema).ok_or_else(wrong),
        }
    }

    fn record(
        &self,
        mut given: BTreeMap<String, &RawValue>,
        record: &RecordSchema,
    ) -> Result<Value, Misfit> {
        let mut fields = Vec::new();
        for field in &record.fields {
            let place = self.enter(&field.name);
            let value = match (given.remove(&field.name), &field.default) {
                (Some(json), _) => place.convert(json, &field.schema)?,
                (None, Some(default)) => {
                    let json = serde_json::value::to_raw_value(default).expect("it is JSON");
                    Place {
                        is_default: true,
                        ..place
                    }
                    .convert(&json, &field.schema)?
                }
                (None, None) => place
                    .convert(RawValue::NULL, &field.schema)
                    .map_err(|_| format!("{} is missing, and has no default", place.path()))?,
            };
            fields.push((field.name.clone(), value));
        }
        match given.keys().next() {
            Some(name) => Err(format!("it has no field {}", self.enter(name).path())),
            None => Ok(Value::Record(fields)),
        }
    }

    /// Takes the first variant that fits.
    fn union(&self, json: &RawValue, union: &UnionSchema) -> Result<Value, Misfit> {
        let mut misfits = Vec::new();
        for (index, variant) in union.variants().iter().enumerate() {
            match self.convert(json, variant) {
                Ok(value) => return Ok(Value::Union(index as u32, value.into())),
                Err(misfit) if self.bytes_left.get() == 0 => return Err(misfit),
                Err(misfit) if !matches!(variant, Schema::Null) => misfits.push(misfit),
                Err(_) => {}
            }
        }
        Err(misfits.join(", or ").chars().take(LONGEST_MISFIT).collect())
    }

    fn scalar(&self, json: &RawValue, schema: &Schema) -> Option<Value> {
        let [nanos, micros, millis, days] =
            [1, 1_000, 1_000_000, 86_400_000_000_000].map(SignedDuration::from_nanos);
        let instant = |unit| count(json, unit, Timestamp::as_duration);
        let local = |unit| count(json, unit, |time: DateTime| time.duration_since(EPOCH));
        let of_day = |unit| {
            count(json, unit, |time: Time| {
                time.duration_since(Time::midnight())
            })
        };
        Some(match schema {
            Schema::Null => read::<()>(json).map(|()| Value::Null)?,
            Schema::Boolean => Value::Boolean(read(json)?),
            Schema::Int => Value::Int(read(json)?),
            Schema::Long => Value::Long(read(json)?),
            Schema::Float => Value::Float(
                json.get()
                    .parse()
                    .ok()
                    .filter(|number: &f32| number.is_finite())?,
            ),
            Schema::Double => Value::Double(
                json.get()
                    .parse()
                    .ok()
                    .filter(|number: &f64| number.is_finite())?,
            ),
            Schema::String => Value::String(read(json)?),
            Schema::Uuid(_) => Value::Uuid(parse(json)?),
            Schema::Bytes => Value::Bytes(self.bytes(json)?),
            Schema::Fixed(fixed) => Value::Fixed(
                fixed.size,
                self.bytes(json).filter(|bytes| bytes.len() == fixed.size)?,
            ),
            Schema::Enum(choices) => {
                let symbol: String = read(json)?;
                Value::Enum(
                    choices.symbols.iter().position(|other| *other == symbol)? as u32,
                    symbol,
                )
            }
            Schema::Decimal(_) if self.is_default => {
                Value::Decimal(Decimal::new(self.bytes(json)?).ok()?)
            }
            Schema::Decimal(decimal) => Value::Decimal(unscaled(json, decimal)?),
            Schema::Date => {
                let since_epoch = |date: Date| date.duration_since(EPOCH.date());
                Value::Date(count(json, days, since_epoch)?.try_into().ok()?)
            }
            Schema::TimeMillis => Value::TimeMillis(of_day(millis)?.try_into().ok()?),
            Schema::TimeMicros => Value::TimeMicros(of_day(micros)?),
            Schema::TimestampMillis => Value::TimestampMillis(instant(millis)?),
            Schema::TimestampMicros => Value::TimestampMicros(instant(micros)?),
            Schema::TimestampNanos => Value::TimestampNanos(instant(nanos)?),
            Schema::LocalTimestampMillis => Value::LocalTimestampMillis(local(millis)?),
            Schema::LocalTimestampMicros => Value::LocalTimestampMicros(local(micros)?),
            Schema::LocalTimestampNanos => Value::LocalTimestampNanos(local(nanos)?),
            _ => return None,
        })
    }

    fn bytes(&self, json: &RawValue) -> Option<Vec<u8>> {
        let text: String = read(json)?;
        match self.is_default {
            true => text
                .chars()
                .map(|character| character.try_into().ok())
                .collect(),
            false => BASE64_STANDARD.decode(text).ok(),
        }
    }
}

/// Refuses a number that would have to be rounded.
fn unscaled(json: &RawValue, schema: &DecimalSchema) -> Option<Decimal> {
    let given: BigDecimal = json.get().trim_matches('"').parse().ok()?;
    if given.fractional_digit_count().unsigned_abs() > LARGEST_EXPONENT {
        return None;
    }
    let scaled = given.with_scale(schema.scale as i64);
    if scaled != given || scaled.digits() > schema.precision.get() as u64 {
        return None;
    }
    Decimal::new(scaled.into_bigint_and_exponent().0.to_signed_bytes_be()).ok()
}

fn expected(schema: &Schema) -> String {
    match schema {
        Schema::Decimal(decimal) => format!(
            "a number of at most {} digits, {} of them after the point",
            decimal.precision, decimal.scale
        ),
        Schema::Enum(choices) => format!("one of {}", choices.symbols.join(", ")),
        Schema::Bytes | Schema::Fixed(_) => "bytes in base64, as many as its type has".into(),
        Schema::TimestampMillis | Schema::TimestampMicros | Schema::TimestampNanos => {
            "a whole number, or a time with its offset such as 2026-03-01T14:00:00+01:00".into()
        }
        Schema::BigDecimal | Schema::Duration(_) => {
            "of another type, since the relay cannot write this one".into()
        }
        other => format!("of the type {:?}", SchemaKind::from(other)).to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(field: &str, json: &str) -> Result<Vec<u8>, Misfit> {
        let schema = format!(
            r#"{{"type": "record", "name": "R", "fields": [{{"name": "f", "type": {field}}}]}}"#
        );
        let mut output = Vec::new();
        let avro = Avro::parse(&schema).unwrap();
        avro.encode(format!(r#"{{"f": {json}}}"#).as_bytes(), &mut output)?;
        Ok(output)
    }

    #[test]
    fn nothing_is_rounded_or_dropped_and_each_misfit_names_its_field() {
        let decimal = r#"{"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}"#;
        let instant = r#"{"type": "long", "logicalType": "timestamp-millis"}"#;
        assert_eq!(encode(decimal, "-1.500"), Ok(vec![4, 0xff, 0x6a]));
        assert_eq!(
            encode(instant, r#""1969-12-31T23:59:59.9995Z""#),
            Ok(vec![1])
        );
        let deep = format!("{}null{}", r#"{"f": "#.repeat(200), "}".repeat(200));
        for (field, json, misfit) in [
            (decimal, "1.005", "f must be a number of at most 4 digits"),
            (decimal, "100", "f must be a number of at most 4 digits"),
            (decimal, r#""1e999999999""#, "f must be a number"),
            (instant, r#""2026-03-01T14:00:00""#, "with its offset"),
            (r#""int""#, "2147483648", "f must be of the type int"),
            (r#""long""#, "1.5", "f must be of the type long"),
            (r#""float""#, "1e39", "f must be of the type float"),
            (
                r#"{"type": "array", "items": "int"}"#,
                r#"[1, "2"]"#,
                "f.1 must be",
            ),
            (
                r#"["null", "R"]"#,
                r#"{"f": null, "g": 1}"#,
                "it has no field f.g",
            ),
            (r#"["null", "R"]"#, &deep, "nested more than"),
        ] {
            let found = encode(field, json).unwrap_err();
            assert!(found.contains(misfit), "{found}");
        }
    }

    #[test]
    fn unions_that_contain_one_another_cannot_keep_the_conversion_going() {
        let other =
            r#"{"type": "record", "name": "S", "fields": [{"name": "f", "type": ["R", "S"]}]}"#;
        let deep = format!("{}1{}", r#"{"f": "#.repeat(40), "}".repeat(40));
        let misfit = encode(&format!(r#"["R", {other}]"#), &deep).unwrap_err();
        assert!(misfit.contains("takes too long"), "{misfit}");
    }
}
