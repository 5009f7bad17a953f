//! What must hold of any value that a reader has accepted.

mod sketches;

use russet_core::codec::rdb::{FieldDeadlines, payload};
use russet_core::keyspace::Entry;
use russet_core::structures::Element;
use russet_core::types::array::{Array, Item, LAST_INDEX, Span};
use russet_core::types::hash::Hash;
use russet_core::types::list::{End, List};
use russet_core::types::set::Set;
use russet_core::types::stream::{Delivery, Stream, StreamId};
use russet_core::types::zset::SortedSet;
use russet_core::types::{Limits, Type, Value, ValueRef};

/// It can be saved and loaded again, before and after it is used. Otherwise one RESTORE could make
/// every later snapshot unreadable.
pub fn check(entry: &Entry, limits: &Limits) {
    check_round_trip(entry.value(), limits);
    let used: Value = if let Ok(list) = entry.as_object::<List>() {
        use_list(list.clone(), limits).into()
    } else if let Ok(set) = entry.as_object::<Set>() {
        use_set(set.clone(), limits).into()
    } else if let Ok(zset) = entry.as_object::<SortedSet>() {
        use_sorted_set(zset.clone()).into()
    } else if let Ok(hash) = entry.as_object::<Hash>() {
        use_hash(hash.clone(), limits).into()
    } else if let Ok(stream) = entry.as_object::<Stream>() {
        use_stream(stream.clone(), limits).into()
    } else if let Ok(array) = entry.as_object::<Array>() {
        use_array(array.clone(), limits).into()
    } else if let Some(sketch) = sketches::use_any(entry) {
        sketch
    } else {
        entry.to_value().relocated()
    };
    check_round_trip(used.as_ref(), limits);
}

/// Limits that a short input exceeds.
pub fn small_limits() -> Limits {
    Limits {
        hash_max_listpack_entries: 2,
        set_max_intset_entries: 2,
        set_max_listpack_entries: 2,
        zset_max_listpack_entries: 2,
        list_max_listpack_size: 2,
        list_compress_depth: 1,
        stream_node_max_entries: 2,
        array_slice_size: 256,
        array_sparse_kmax: 2,
        array_sparse_kmin: 1,
        ..Limits::default()
    }
}

/// An input whose first four bytes give its size, which mutation would seldom arrange.
pub fn sized(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_le_bytes(), body].concat()
}

pub fn texts<'a>(elements: impl IntoIterator<Item = Element<'a>>) -> Vec<Vec<u8>> {
    elements.into_iter().map(Element::to_vec).collect()
}

fn check_round_trip(value: ValueRef, limits: &Limits) {
    let dumped = payload::of_value(value, FieldDeadlines::Inline, true);
    let (body, version) = payload::open(&dumped).unwrap();
    let again = payload::entry_in(body, version, b"key", *limits).unwrap();
    assert_eq!(again.value().len(), value.len());
}

fn use_list(mut list: List, limits: &Limits) -> List {
    let mut count = 0;
    list.each(End::Back, 0..list.len(), |_| count += 1);
    assert_eq!(count, list.len());
    list.push(End::Front, &["new"], limits);
    list.replace(list.len() / 2, b"other", limits);
    list.discard(End::Back, 1, limits);
    list
}

fn use_set(mut set: Set, limits: &Limits) -> Set {
    for member in texts(set.iter()) {
        assert!(set.remove(Element::Bytes(&member)));
    }
    assert!(set.is_empty() && set.insert(Element::Bytes(b"new"), limits));
    set
}

fn use_sorted_set(mut zset: SortedSet) -> SortedSet {
    let members = texts(zset.iter().map(|(member, _)| member));
    for member in &members[1..] {
        assert_eq!(zset.rank(member).unwrap().0, 1);
        assert!(zset.remove(member));
    }
    zset
}

fn use_hash(mut hash: Hash, limits: &Limits) -> Hash {
    assert_eq!(hash.element_deadline(), hash.iter().filter_map(|field| field.deadline).min());
    for name in texts(hash.iter().map(|field| field.name)) {
        assert!(hash.remove(&name));
    }
    assert!(hash.is_empty() && hash.set(b"new", b"value", false, limits));
    hash
}

fn use_array(mut array: Array, limits: &Limits) -> Array {
    let all = Span::new(LAST_INDEX, 0);
    assert_eq!(array.count(all), array.len());
    array.sum(all).inspect(|sum| assert!(!sum.to_general_text().is_empty()));
    assert_eq!(array.latest(u64::MAX, false).map(Span::width).sum::<u64>(), array.len() as u64);
    let ring = array.resized(5, limits).unwrap();
    assert!(ring.is_none_or(|ring| ring.end() == ring.len() as u64));
    let (len, removed) = (array.len(), array.remove_range(1, array.end() / 2 + 1, limits));
    assert_eq!(array.count(all), len - removed);
    array.push_wrapping(5, Item::parse(b"new"), limits);
    array
}

fn use_stream(mut stream: Stream, limits: &Limits) -> Stream {
    let Stream { entries, groups, producers } = &mut stream;
    let loaded = producers.clone();
    for (name, requests) in loaded.by_name().iter() {
        assert!(requests.iter().all(|(request, id)| loaded.find(name, request, 0) == Some(id)));
        producers.record(name, b"new", StreamId::MAX, 1 << 40);
        assert_eq!(producers.find(name, b"new", 1 << 40), Some(StreamId::MAX));
    }
    let ids: Vec<_> = entries.range(StreamId::MIN, StreamId::MAX).map(|entry| entry.id).collect();
    assert_eq!(ids.len(), entries.len());
    for entry in entries.reverse_range(StreamId::MIN, StreamId::MAX) {
        assert_eq!(entry.words().count(), entry.word_count());
    }
    if let Some(id) = entries.history.last_id.next() {
        entries.push(id, &["new", "value"], limits);
    }
    assert!(ids.iter().step_by(2).all(|&id| entries.delete(id)));
    let names: Vec<_> = groups.iter().map(|(name, _)| name.clone()).collect();
    for name in names {
        groups.edit(&name, |group| {
            entries.lag(group);
            group.pending().iter().for_each(|(_, pending)| assert!(pending.idle(1) >= 0));
            let unowned = group.pending().iter().filter(|(_, pending)| pending.owner.is_none());
            assert_eq!(unowned.count(), group.released().count());
            let mut delivery = Delivery::begin(entries, group, b"reader", 1);
            delivery.read_new(3, false, |_| {});
            let changes = delivery.end();
            group.apply(b"reader", 1, &changes);
            changes.assigned.iter().take(1).for_each(|&(id, ..)| group.release(id, 0));
        });
    }
    stream
}
