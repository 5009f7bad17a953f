//! From JSON text to a document. Redis uses serde_json too, so it takes the same texts, reads the
//! same doubles from them, and gives the same errors.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::builder::{Builder, OpenArray, OpenObject, Piece, Uniformity};
use super::number::{Cell, Number};
use super::value::JsonRef;
use super::{Json, deeper, text};
use crate::{Error, Result, room};

impl Json {
    /// With a `precision`, an array's numbers are rounded to that type of float, up to its first
    /// element that is not a number.
    pub fn parse(source: &[u8], precision: Option<Cell>) -> Result<Self> {
        parse(source, precision, "")
    }

    /// For a value that is not to be stored, whose errors Redis gives a code.
    pub fn parse_operand(source: &[u8]) -> Result<Self> {
        parse(source, None, "ERR ")
    }
}

fn parse(source: &[u8], precision: Option<Cell>, error_code: &str) -> Result<Json> {
    let mut deserializer = serde_json::Deserializer::from_str(text(source)?);
    // The deserializer copies a string that has escapes.
    room::fits(source.len())?;
    let mut parser = Parser { builder: Builder::new(source.len()), precision, refusal: None };
    match parser.deserialize(&mut deserializer).and_then(|root| deserializer.end().map(|()| root)) {
        Ok(root) => Ok(parser.builder.finish(root)),
        Err(error) => Err(parser.refusal.unwrap_or_else(|| format!("{error_code}{error}").into())),
    }
}

struct Parser {
    builder: Builder,
    precision: Option<Cell>,
    /// An error of the builder's, which is not about a place in the text.
    refusal: Option<Error>,
}

impl Parser {
    #[inline]
    fn build<T, E: de::Error>(
        &mut self,
        step: impl FnOnce(&mut Builder) -> Result<T>,
    ) -> Result<T, E> {
        step(&mut self.builder).map_err(|error| E::custom(self.refusal.insert(error)))
    }

    #[inline(always)]
    fn push<E: de::Error>(&mut self, array: &mut OpenArray, piece: Piece) -> Result<(), E> {
        match (self.precision, piece) {
            (Some(cell), Piece::Number(number)) if array.uniformity() != Uniformity::Mixed => {
                let float = number.as_f64();
                let rounded =
                    cell.rounded(if cell == Cell::F64 { float } else { Cell::F32.rounded(float) });
                if !rounded.is_finite() {
                    return Err(E::custom(format_args!("value out of range for {cell:?}")));
                }
                self.build(|builder| builder.push_uniform(array, Number::Float(rounded), cell))
            }
            (_, piece) => self.build(|builder| builder.push(array, piece)),
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Parser {
    type Value = Piece;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Piece, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Parser {
    type Value = Piece;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    #[inline]
    fn visit_unit<E: de::Error>(self) -> Result<Piece, E> {
        self.build(|builder| builder.scalar(JsonRef::Null))
    }

    #[inline]
    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Piece, E> {
        self.build(|builder| builder.scalar(JsonRef::Bool(flag)))
    }

    #[inline]
    fn visit_i64<E>(self, integer: i64) -> Result<Piece, E> {
        Ok(Piece::Number(Number::Int(integer)))
    }

    #[inline]
    fn visit_u64<E>(self, integer: u64) -> Result<Piece, E> {
        Ok(Piece::Number(integer.into()))
    }

    #[inline]
    fn visit_f64<E>(self, float: f64) -> Result<Piece, E> {
        Ok(Piece::Number(Number::Float(float)))
    }

    #[inline]
    fn visit_str<E: de::Error>(self, string: &str) -> Result<Piece, E> {
        self.build(|builder| builder.scalar(JsonRef::String(string.as_bytes())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Piece, A::Error> {
        deeper(|| {
            let mut array = self.builder.open_array(Uniformity::Undecided);
            while let Some(piece) = elements.next_element_seed(&mut *self)? {
                self.push(&mut array, piece)?;
            }
            self.build(|builder| builder.close_array(array))
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Piece, A::Error> {
        deeper(|| {
            let mut object = self.builder.open_object();
            while members.next_key_seed(Name(self, &mut object))?.is_some() {
                let piece = members.next_value_seed(&mut *self)?;
                self.build(|builder| builder.value(&mut object, piece))?;
            }
            Ok(self.builder.close_object(object))
        })
    }
}

/// Reads the name of a member into its object.
struct Name<'a>(&'a mut Parser, &'a mut OpenObject);

impl<'de> DeserializeSeed<'de> for Name<'_> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Name<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a name")
    }

    #[inline]
    fn visit_str<E: de::Error>(self, name: &str) -> Result<(), E> {
        self.0.build(|builder| builder.name(self.1, name.as_bytes()))
    }
}
