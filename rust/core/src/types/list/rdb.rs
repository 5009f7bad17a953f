//! Lists in RDB files.

use super::{End, List};
use crate::codec::rdb::{Reader, Result, Writer, tag};
use crate::types::{Limits, Type};

/// The two kinds of node.
const ONE_ITEM: u64 = 1;
const LISTPACK: u64 = 2;

/// An item alone in a larger node is written bare. Versions of Redis disagree about the listpack
/// entries of a few large sizes, but all read a bare item.
const LARGE_NODE: usize = 16_383;

pub const TAGS: &[u8] =
    &[tag::LIST_OF_LISTPACKS, tag::LIST, tag::LIST_ZIPLIST, tag::LIST_OF_ZIPLISTS];

pub fn read(reader: &mut Reader, tag: u8, limits: &Limits) -> Result<List> {
    let mut list = List::default();
    let nodes = if tag == tag::LIST_ZIPLIST { 1 } else { reader.count()? };
    for _ in 0..nodes {
        match tag {
            tag::LIST => list.push(End::Back, &[reader.string()?], limits),
            tag::LIST_OF_LISTPACKS => match reader.length()? {
                ONE_ITEM => list.push(End::Back, &[reader.string()?], limits),
                LISTPACK => list.push_node(reader.listpack()?, limits),
                _ => return Err(reader.damage("a list has a node of an unknown kind")),
            },
            _ => list.push_node(reader.ziplist()?, limits),
        }
    }
    // OBJECT ENCODING shows that Redis does not pack this one type again.
    if tag == tag::LIST_ZIPLIST && !list.is_empty() {
        list.unpack(limits);
    }
    Ok(list)
}

pub fn write(writer: &mut Writer, list: &List) {
    writer.count(list.node_count());
    for node in list.nodes() {
        match node.iter().next() {
            Some(item) if node.as_bytes().len() > LARGE_NODE && node.len() == 1 => {
                writer.length(ONE_ITEM);
                writer.element(item);
            }
            _ => {
                writer.length(LISTPACK);
                writer.string(node.as_bytes());
            }
        }
    }
}
