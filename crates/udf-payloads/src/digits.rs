//! 64-bit numbers, which travel as strings because many JSON readers round them.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A `u64` that JSON carries as a string of digits.
///
/// Generated fields are plain `u64`s, also inside `Option` and `Vec`. This type shows only elsewhere, as in a map.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digits(pub u64);

impl Serialize for Digits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Digits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(DigitsVisitor)
    }
}

struct DigitsVisitor;

impl Visitor<'_> for DigitsVisitor {
    type Value = Digits;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string of digits that fits 64 bits")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Digits, E> {
        match text.parse() {
            Ok(number) if !text.starts_with('+') => Ok(Digits(number)),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }
}

impl JsonSchema for Digits {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Digits".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "uint64", "pattern": "^[0-9]+$" })
    }
}

/// A field's type in which each `u64` travels as [`Digits`].
pub trait DigitField {
    /// The same type with `Digits` for `u64`.
    type Wire: Serialize + DeserializeOwned;

    /// Wraps each number.
    fn to_wire(&self) -> Self::Wire;

    /// Unwraps each number.
    fn from_wire(wire: Self::Wire) -> Self;
}

impl DigitField for u64 {
    type Wire = Digits;

    fn to_wire(&self) -> Digits {
        Digits(*self)
    }

    fn from_wire(wire: Digits) -> Self {
        wire.0
    }
}

impl<T: DigitField> DigitField for Option<T> {
    type Wire = Option<T::Wire>;

    fn to_wire(&self) -> Self::Wire {
        self.as_ref().map(T::to_wire)
    }

    fn from_wire(wire: Self::Wire) -> Self {
        wire.map(T::from_wire)
    }
}

impl<T: DigitField> DigitField for Vec<T> {
    type Wire = Vec<T::Wire>;

    fn to_wire(&self) -> Self::Wire {
        self.iter().map(T::to_wire).collect()
    }

    fn from_wire(wire: Self::Wire) -> Self {
        wire.into_iter().map(T::from_wire).collect()
    }
}

/// For serde's `serialize_with`.
pub fn serialize_digits<T: DigitField, S: Serializer>(
    field: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    field.to_wire().serialize(serializer)
}

/// For serde's `deserialize_with`.
pub fn deserialize_digits<'de, T: DigitField, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::Wire::deserialize(deserializer).map(T::from_wire)
}
