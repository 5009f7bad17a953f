use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::testing::{element, seeded};

type Item = Vec<u8>;

#[derive(Debug, Clone)]
enum Operation {
    Push(End, Vec<Item>),
    Insert(Item, End, Index),
    Replace(Index, Item),
    Discard(End, usize),
    Trim(usize, usize),
    Rotate(End, End),
    RemoveEqual(Index, End, usize),
}

fn operation() -> impl Strategy<Value = Operation> {
    let (end, index) = (|| select(&[End::Front, End::Back][..]), any::<Index>);
    prop_oneof![
        4 => (end(), vec(element(), 1..8)).prop_map(|(end, items)| Operation::Push(end, items)),
        4 => (element(), end(), index()).prop_map(|(a, b, c)| Operation::Insert(a, b, c)),
        2 => (index(), element()).prop_map(|(at, item)| Operation::Replace(at, item)),
        1 => (end(), 0..9usize).prop_map(|(end, count)| Operation::Discard(end, count)),
        1 => (0..4usize, 0..4usize).prop_map(|(front, back)| Operation::Trim(front, back)),
        1 => (end(), end()).prop_map(|(from, to)| Operation::Rotate(from, to)),
        2 => (index(), end(), 1..4usize).prop_map(|(a, b, c)| Operation::RemoveEqual(a, b, c)),
    ]
}

fn push(model: &mut Vec<Item>, end: End, item: Item) {
    model.insert(end.index(0, model.len() + 1), item);
}

fn apply(operation: Operation, list: &mut List, model: &mut Vec<Item>, limits: &Limits) {
    let len = model.len();
    match operation {
        Operation::Push(end, items) => {
            list.push(end, &items, limits);
            items.into_iter().for_each(|item| push(model, end, item));
        }
        _ if model.is_empty() => {}
        Operation::Insert(item, side, pivot) => {
            let pivot = pivot.get(model);

            let first = model.iter().position(|other| other == pivot).unwrap();
            assert_eq!(list.find(pivot, End::Front), Some(first));
            list.insert(first + usize::from(side == End::Back), &item, limits);
            model.insert(first + usize::from(side == End::Back), item);
        }
        Operation::Replace(at, item) => {
            list.replace(at.index(len), &item, limits);
            model[at.index(len)] = item;
        }
        Operation::Discard(end, count) => {
            list.discard(end, count.min(len), limits);
            for _ in 0..count.min(len) {
                model.remove(end.index(0, model.len()));
            }
        }
        Operation::Trim(front, back) => {
            let end = len.saturating_sub(back);
            list.trim(front.min(end)..end, limits);
            *model = model[front.min(end)..end].to_vec();
        }
        Operation::Rotate(from, to) => {
            let item = model.remove(from.index(0, len));
            list.rotate(&item, from, to, limits);
            push(model, to, item);
        }
        Operation::RemoveEqual(item, from, most) => {
            let item = item.get(model).clone();
            let indexes = (0..len).map(|distance| from.index(distance, len));
            let mut selected: Vec<_> = indexes.filter(|&at| model[at] == item).take(most).collect();
            assert_eq!(list.find(&item, from), Some(selected[0]));
            assert_eq!(list.remove_equal(&item, from, selected[0], most, limits), selected.len());
            selected.sort_unstable();
            selected.into_iter().rev().for_each(|at| drop(model.remove(at)));
        }
    }
}

fn read(list: &List, from: End, distances: Range<usize>) -> Vec<Item> {
    let mut items = Vec::new();
    list.each(from, distances, |item| items.push(item.to_vec()));
    items
}

fn limits(list_max_listpack_size: i32, list_compress_depth: usize) -> Limits {
    Limits { list_max_listpack_size, list_compress_depth, ..Limits::default() }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn behaves_as_a_vector(
        operations in vec((operation(), any::<Index>()), 1..50),
        fill in select(&[0, 2, 3, 5, 128, -1, -2][..]),
        depth in 0..3usize,
    ) {
        let (mut list, mut model, limits) = (List::default(), Vec::new(), limits(fill, depth));
        for (operation, skip) in operations {
            let (snapshot, before) = (list.clone(), model.clone());
            apply(operation, &mut list, &mut model, &limits);
            let (len, skip) = (model.len(), skip.index(model.len() + 1));
            prop_assert_eq!(list.len(), len);
            prop_assert_eq!(read(&list, End::Front, skip..len), &model[skip..]);
            prop_assert!(read(&list, End::Back, skip..len).iter().eq(model.iter().rev().skip(skip)));
            prop_assert_eq!(read(&snapshot, End::Front, 0..before.len()), before);
        }
        if let Repr::Quick(list) = &list.0 {
            list.check_invariants();
        }
        let mut reloaded = List::default();
        list.nodes().for_each(|node| reloaded.push_node(node.into_owned(), &self::limits(4, 1)));
        prop_assert_eq!(read(&reloaded, End::Front, 0..usize::MAX), model);
    }
}

fn long_list(limits: &Limits) -> List {
    let mut list = List::default();
    (0..50_000).for_each(|n| list.push(End::Back, &[format!("item:{n:011}")], limits));
    list
}

#[test]
fn a_sixteen_byte_item_takes_under_nineteen_bytes() {
    let list = long_list(&Limits::default());
    assert!(list.heap_size() < 19 * list.len());
}

#[test]
fn items_past_the_debug_threshold_get_nodes_of_their_own() {
    let (mut list, limits) =
        (List::default(), Limits { quicklist_packed_threshold: 9, ..limits(4, 0) });
    list.push(End::Back, &["a", "b", "a long item", "c", "d"], &limits);
    assert_eq!(list.nodes().map(|node| node.len()).collect::<Vec<_>>(), [2, 1, 2]);
}

#[test]
fn compression_saves_memory() {
    assert!(long_list(&limits(-2, 1)).heap_size() * 2 < long_list(&limits(-2, 0)).heap_size());
}

#[test]
fn insertions_at_one_place_leave_full_nodes() {
    let (mut list, limits) = (List::default(), limits(10, 0));
    list.push(End::Back, &["first", "last"], &limits);
    (0..998).for_each(|_| list.insert(1, b"item", &limits));
    assert!(list.node_count() <= 120, "{} nodes", list.node_count());
}
