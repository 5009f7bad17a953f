//! Documents as the values of RedisJSON, in each version of its format.
//!
//! | Version | Holds |
//! |---|---|
//! | 0 | A tree of typed nodes |
//! | 2 | JSON text, and perhaps the names of an index |
//! | 3 | JSON text |
//! | 4 | CBOR, which alone keeps the types of uniform arrays. It is the one that is written |

use super::builder::{Builder, Piece, Uniformity};
use super::number::Number;
use super::value::JsonRef;
use super::{Json, MOST_LEVELS, cbor, deeper, text};
use crate::codec::rdb::module::{self, Module, mark};
use crate::codec::rdb::{Reader, Result, Writer};
use crate::{Error, room};

pub const MODULE: Module = Module { name: b"ReJSON-RL", oldest: 0, newest: 4 };
/// A larger document is written as it is encoded, and so is not compressed.
const LARGEST_BUFFERED: usize = 4 << 20;

/// The types of version 0's nodes.
mod node {
    pub const NULL: u64 = 0x01;
    pub const STRING: u64 = 0x02;
    pub const FLOAT: u64 = 0x04;
    pub const INTEGER: u64 = 0x08;
    pub const BOOLEAN: u64 = 0x10;
    pub const OBJECT: u64 = 0x20;
    pub const ARRAY: u64 = 0x40;
    pub const MEMBER: u64 = 0x80;
}

pub fn write(writer: &mut Writer, root: JsonRef) {
    if root.size() <= LARGEST_BUFFERED && room::fits(4 * root.size()).is_ok() {
        let mut bytes = Vec::new();
        cbor::encode(root, &mut |block| bytes.extend_from_slice(block));
        return module::write_string(writer, &bytes);
    }
    let mut size = 0;
    cbor::encode(root, &mut |block| size += block.len());
    writer.length(mark::STRING);
    writer.count(size);
    cbor::encode(root, &mut |block| writer.raw(block));
}

pub fn read(reader: &mut Reader, version: u64) -> Result<Json> {
    let document = match version {
        0 => {
            let mut builder = Builder::new(0);
            let root = read_node(reader, &mut builder, 0)?;
            return Ok(builder.finish(root));
        }
        2 | 3 => Json::parse(&module::read_string(reader)?, None),
        4 => cbor::decode(&module::read_string(reader)?),
        _ => return Err(reader.unsupported("version 1 of RedisJSON's format")),
    };
    if version == 2 && module::read_unsigned(reader)? > 0 {
        module::read_string(reader)?;
        module::read_string(reader)?;
    }
    sound(reader, document)
}

fn read_node(reader: &mut Reader, builder: &mut Builder, depth: usize) -> Result<Piece> {
    let piece = match module::read_unsigned(reader)? {
        node::NULL => builder.scalar(JsonRef::Null),
        node::BOOLEAN => {
            builder.scalar(JsonRef::Bool(module::read_string(reader)?.starts_with(b"1")))
        }
        node::INTEGER => Ok(Piece::Number(Number::Int(module::read_signed(reader)?))),
        node::FLOAT => cbor::finite(Number::Float(module::read_double(reader)?)).map(Piece::Number),
        node::STRING => {
            let string = module::read_string(reader)?;
            text(&string).and_then(|_| builder.scalar(JsonRef::String(&string)))
        }
        node::ARRAY | node::OBJECT if depth == MOST_LEVELS => Err(cbor::TOO_DEEP),
        node::ARRAY => {
            let mut array = builder.open_array(Uniformity::Undecided);
            for _ in 0..module::read_unsigned(reader)? {
                let element = deeper(|| read_node(reader, builder, depth + 1))?;
                sound(reader, builder.push(&mut array, element))?;
            }
            builder.close_array(array)
        }
        node::OBJECT => {
            let mut object = builder.open_object();
            for _ in 0..module::read_unsigned(reader)? {
                let is_member = module::read_unsigned(reader)? == node::MEMBER;
                reader.require(is_member, "a JSON object holds something other than members")?;
                let name = module::read_string(reader)?;
                sound(reader, text(&name).and_then(|_| builder.name(&mut object, &name)))?;
                let member = deeper(|| read_node(reader, builder, depth + 1))?;
                sound(reader, builder.value(&mut object, member))?;
            }
            Ok(builder.close_object(object))
        }
        _ => Err(Error::new("it has a node of an unknown type")),
    };
    sound(reader, piece)
}

fn sound<T>(reader: &Reader, outcome: crate::Result<T>) -> Result<T> {
    outcome.map_err(|error| reader.damage(format!("a JSON document cannot be read: {error}")))
}
