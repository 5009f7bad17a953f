//! Lists.

use super::{Reader, Result, Writer, tag};
use crate::types::Limits;
use crate::types::list::{End, List};

/// The two kinds of node.
const ONE_ITEM: u64 = 1;
const LISTPACK: u64 = 2;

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
    Ok(list)
}

pub fn write(writer: &mut Writer, list: &List) {
    writer.count(list.node_count());
    for node in list.nodes() {
        writer.length(LISTPACK);
        writer.string(node.as_bytes());
    }
}
