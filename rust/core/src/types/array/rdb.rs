//! Arrays in RDB files: the count, the index last inserted if there is one, and then for each
//! element its index, a mark and its value.

use super::number::{as_double, text_of};
use super::{Array, Item, LAST_INDEX};
use crate::codec::rdb::{Reader, Result, Writer};
use crate::room;
use crate::structures::Element;
use crate::types::Limits;

const STRING: u64 = 0;
const INTEGER: u64 = 1;
const DOUBLE: u64 = 2;
const SHORT_STRING: u64 = 3;
const LONGEST_SHORT_STRING: usize = 7;

pub fn read(reader: &mut Reader, limits: &Limits) -> Result<Array> {
    let (mut array, count) = (Array::new(limits), reader.count()?);
    reader.require(count > 0, "an array is empty")?;
    array.cursor = match reader.length()? {
        0 => 0,
        1 => read_index(reader)? + 1,
        _ => return Err(reader.damage("an array's cursor is malformed")),
    };
    for _ in 0..count {
        reader.claim(room::ITEM)?;
        let index = read_index(reader)?;
        let mut set = |text: &[u8]| array.set(index, Item::parse(text), limits);
        match reader.length()? {
            INTEGER => set(&Element::Int(i64::from_le_bytes(reader.array()?)).bytes()),
            DOUBLE => set(&text_of(reader.double()?)),
            mark @ (STRING | SHORT_STRING) => {
                let text = reader.string()?;
                let fits = mark == STRING || text.len() <= LONGEST_SHORT_STRING;
                reader.require(fits, "a short string in an array is too long")?;
                set(&text)
            }
            _ => return Err(reader.damage("an array's element is of an unknown kind")),
        };
    }
    Ok(array)
}

fn read_index(reader: &mut Reader) -> Result<u64> {
    let index = reader.length()?;
    reader.require(index <= LAST_INDEX, "an array's index is out of range").and(Ok(index))
}

pub fn write(writer: &mut Writer, array: &Array) {
    writer.count(array.len);
    writer.length((array.cursor > 0).into());
    if array.cursor > 0 {
        writer.length(array.cursor - 1);
    }
    for (index, item) in array.iter() {
        writer.length(index);
        if let Item::Int(value) = item {
            writer.length(INTEGER);
            writer.raw(&value.to_le_bytes());
        } else if let Some(double) = as_double(item) {
            writer.length(DOUBLE);
            writer.double(double);
        } else {
            item.with_text(|text| {
                writer.length(if text.len() <= LONGEST_SHORT_STRING {
                    SHORT_STRING
                } else {
                    STRING
                });
                writer.string(text);
            });
        }
    }
}
