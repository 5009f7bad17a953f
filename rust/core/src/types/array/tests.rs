//! Arrays against a `BTreeMap`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::node::LIST_SPAN;
use super::*;
use crate::Rng;

type Model = BTreeMap<u64, Vec<u8>>;

fn text(item: Item) -> Vec<u8> {
    item.with_text(<[u8]>::to_vec)
}

fn any_text(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..12) {
        0 => rng.i64(..).to_string().into(),
        1 | 2 => rng.i8(..).to_string().into(),
        3 | 4 => (rng.f64() * 200.0 - 100.0).to_string().into(),
        5 => vec![rng.u8(..); rng.usize(1020..1030)],
        _ => (0..rng.usize(..24)).map(|_| rng.u8(..)).collect(),
    }
}

/// Indexes that crowd at the ends of blocks, slices, lists and the whole range, or lie far apart.
fn any_index(rng: &mut Rng) -> u64 {
    let centre = [0, 4096, 70_000, LIST_SPAN, 5 * LIST_SPAN, u64::MAX][rng.usize(..6)];
    let farthest = [20, 300, 5000, 1 << 21][rng.usize(..4)];
    let distance = rng.u64(..farthest);
    if rng.bool() { centre.wrapping_add(distance) } else { centre.wrapping_sub(distance) }
        .min(LAST_INDEX)
}

fn check(array: &Array, model: &Model) {
    assert!(array.iter().map(|(index, item)| (index, text(item))).eq(model.clone()));
    assert_eq!(array.bytes, array.nodes.iter().map(|(_, node)| node.heap_size()).sum::<usize>());
    let mut owners = BTreeMap::new();
    for (key, node) in array.nodes.iter() {
        assert!(node.len() > 0 && (node.is_block() || array.slice_of(key).0 == key));
        for (index, _) in node.all(key) {
            assert_eq!(array.nodes.floor(index).unwrap().0, key);
            let list = (!node.is_block()).then_some(key);
            assert_eq!(*owners.entry(array.slice_of(index)).or_insert(list), list);
        }
    }
    assert_eq!(array.slices(), owners.len());
    assert_eq!(array.layout().dense_slices, owners.values().filter(|it| it.is_none()).count());
}

fn check_span(array: &Array, model: &Model, span: Span) {
    let mut found = Vec::new();
    array.scan(span, |index, item| {
        found.push((index, text(item)));
        if found.len() < 200 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let (found, expected) = (found.iter().map(|(a, b)| (a, b)), model.range(span.low..=span.high));
    assert_eq!(array.count(span), expected.clone().count());
    assert!(match span.is_reversed {
        true => found.eq(expected.rev().take(200)),
        false => found.eq(expected.take(200)),
    });
}

fn run(seed: u64, limits: &Limits) {
    let (mut array, mut model, rng) = (Array::new(limits), Model::new(), &mut Rng::with_seed(seed));
    let mut earlier = (array.clone(), model.clone());
    for step in 0..6000 {
        let index = any_index(rng);
        let next = model.range(index..).next().map_or(index, |(&next, _)| next);
        match rng.u32(..100) + if step % 3000 < 2000 { 0 } else { 50 } {
            0..3 => {
                let count = rng.u64(..300).min(u64::MAX - index);
                let texts: Vec<_> = (0..count).map(|_| any_text(rng)).collect();
                let added = array.fill(index, texts.iter().map(|it| Item::parse(it)), limits);
                let old = texts.into_iter().zip(0..).map(|(it, n)| model.insert(index + n, it));
                assert_eq!(added, old.filter(Option::is_none).count());
            }
            3..85 => {
                let (index, text) = (if rng.u8(..4) == 0 { next } else { index }, any_text(rng));
                let was_empty = array.set(index, Item::parse(&text), limits);
                assert_eq!(was_empty, model.insert(index, text).is_none());
            }
            99..110 => {
                let high =
                    index.saturating_add(rng.u64(..1 << 19) >> rng.u32(..19)).min(LAST_INDEX);
                let removed = model.extract_if(index..=high, |_, _| true).count();
                assert_eq!(array.remove_range(index, high, limits), removed);
            }
            _ => assert_eq!(array.remove(next, limits), model.remove(&next).is_some()),
        }
        assert_eq!(array.get(index).map(text).as_ref(), model.get(&index));
        assert_eq!(array.len(), model.len());
        assert_eq!(array.end(), model.keys().next_back().map_or(0, |last| last + 1));
        if step % 10 == 0 {
            check_span(&array, &model, Span::new(index, any_index(rng)));
        }
        if step % 300 == 0 {
            check(&array, &model);
            check(&earlier.0, &earlier.1);
            earlier = (array.clone(), model.clone());
        }
    }
    assert_eq!(array.remove_range(0, LAST_INDEX, limits), model.len());
    assert_eq!((array.heap_size(), array.slices()), (0, 0));
}

#[test]
fn behaves_as_a_sorted_map_and_leaves_its_clones_alone() {
    let settings = [(4096, 10, 5), (256, 0, 0), (256, 2, 1), (65536, 256, 255)];
    for (seed, (array_slice_size, array_sparse_kmax, array_sparse_kmin)) in (0..).zip(settings) {
        let defaults = Limits::default();
        run(seed, &Limits { array_slice_size, array_sparse_kmax, array_sparse_kmin, ..defaults });
    }
}

#[test]
fn gaps_take_no_memory_in_whatever_order_the_elements_come() {
    let limits = &Limits::default();
    for (stride, most_each) in [(1, 10), (50, 48), (1000, 16), (1 << 20, 16)] {
        let mut indexes: Vec<_> = (0..20_000).rev().map(|number| number * stride).collect();
        for _ in 0..2 {
            let mut array = Array::new(limits);
            indexes.iter().for_each(|&index| _ = array.set(index, Item::Int(1), limits));
            assert!(array.heap_size() <= most_each * indexes.len(), "{stride}");
            Rng::with_seed(1).shuffle(&mut indexes);
        }
    }
}

#[test]
fn indexes_are_read_as_c_reads_them_but_never_wrap() {
    for (word, index) in [("0", 0), ("007", 7), ("+7", 7), (" 7", 7), ("-0", 0)] {
        assert_eq!(parse_index(word.as_bytes()), Ok(index));
    }
    for word in ["", "+", "-", "-1", "-02", "7 ", "1.0", "++1", "18446744073709551615"] {
        assert_eq!(parse_index(word.as_bytes()), Err(INVALID_INDEX), "{word:?}");
    }
}
