//! List operations on one listpack, be it a whole short list or a node of a long one.

use super::End;
use crate::structures::Element;
use crate::structures::listpack::Listpack;

/// Visit items, going away from `from` and starting `skip` in. Says whether `visit` wants more.
#[inline]
pub fn walk(items: &Listpack, from: End, skip: usize, visit: impl FnMut(Element) -> bool) -> bool {
    match from {
        End::Front => items.range(items.offset_of(skip)..items.end()).all(visit),
        End::Back => {
            items.range(Listpack::START..items.offset_of(items.len() - skip)).rev().all(visit)
        }
    }
}

#[inline]
pub fn push(items: &mut Listpack, end: End, item: &[u8]) {
    let offset = if end == End::Front { Listpack::START } else { items.end() };
    items.insert(offset, &[Element::Bytes(item)]);
}

#[inline]
pub fn discard(items: &mut Listpack, end: End, count: usize) {
    let first = if end == End::Front { 0 } else { items.len() - count };
    items.remove(items.offset_of(first), count);
}

/// Remove up to `most` items that equal `item`, nearest to `from` first, and count them.
pub fn remove_equal(items: &mut Listpack, item: Element, from: End, most: usize) -> usize {
    let equal = items.iter().filter(|&other| other == item).count();
    let count = equal.min(most);
    let selected = if from == End::Front { 0..count } else { equal - count..equal };
    let mut numbers = 0..;
    items.retain(1, |mut entry| {
        entry.next() != Some(item)
            || !numbers.next().is_some_and(|number| selected.contains(&number))
    });
    count
}
