//! Sets in RDB files.

use super::Set;
use crate::codec::rdb::{Reader, Result, Writer, tag};
use crate::structures::Element;
use crate::structures::intset::Intset;
use crate::types::{Limits, Type};

const REPEATED: &str = "a set holds a member twice";

pub const TAGS: &[u8] = &[tag::SET, tag::SET_INTSET, tag::SET_LISTPACK];

pub fn read(reader: &mut Reader, tag: u8, limits: &Limits) -> Result<Set> {
    match tag {
        tag::SET_INTSET => Intset::from_bytes(reader.string()?.into_owned())
            .map(|intset| Set::from_intset(intset, limits))
            .ok_or_else(|| reader.damage("an intset is malformed")),
        tag::SET_LISTPACK => {
            Set::from_listpack(reader.listpack()?, limits).ok_or_else(|| reader.damage(REPEATED))
        }
        _ => read_members(reader, limits),
    }
}

fn read_members(reader: &mut Reader, limits: &Limits) -> Result<Set> {
    let mut set = Set::expecting(b"0", 0, limits);
    for _ in 0..reader.count()? {
        let is_new = set.insert(Element::Bytes(&reader.string()?), limits);
        reader.require(is_new, REPEATED)?;
    }
    Ok(set)
}

pub fn tag_of(set: &Set) -> u8 {
    compact_form(set).map_or(tag::SET, |(tag, _)| tag)
}

pub fn write(writer: &mut Writer, set: &Set) {
    if let Some((_, bytes)) = compact_form(set) {
        return writer.string(bytes);
    }
    writer.count(set.len());
    set.iter().for_each(|member| writer.element(member));
}

fn compact_form(set: &Set) -> Option<(u8, &[u8])> {
    let intset = set.as_intset().map(|intset| (tag::SET_INTSET, intset.as_bytes()));
    intset.or_else(|| Some((tag::SET_LISTPACK, set.listpack()?.as_bytes())))
}
