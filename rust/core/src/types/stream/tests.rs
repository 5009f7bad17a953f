//! A stream behaves as sorted maps do.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::structures::listpack::Listpack;
use crate::testing::{element, seeded};
use crate::types::Limits;

type Words = Vec<Vec<u8>>;

const NOBODY: u8 = u8::MAX;

#[derive(Debug, Clone)]
enum Step {
    Add(u128, Words),
    Delete(Index, References),
    Trim(usize, bool),
    Read(u8, usize),
    Acknowledge(Index),
    Claim(u8, Index),
    Release(Index),
    Dismiss(u8),
}

fn step() -> impl Strategy<Value = Step> {
    let gap = prop_oneof![1..3u128, Just((1 << 64) - 1), Just(1 << 100)];
    let pair = (0..2u8, element()).prop_map(|(name, value)| [vec![b'f', name], value]);
    let rules = vec![References::Keep, References::Delete, References::Respect];
    prop_oneof![
        8 => (gap, vec(pair, 1..3)).prop_map(|(gap, pairs)| Step::Add(gap, pairs.concat())),
        3 => (any::<Index>(), prop::sample::select(rules)).prop_map(|(at, r)| Step::Delete(at, r)),
        1 => (0..20usize, any::<bool>()).prop_map(|(most, roughly)| Step::Trim(most, roughly)),
        2 => (0..3u8, 1..4usize).prop_map(|(who, count)| Step::Read(who, count)),
        1 => any::<Index>().prop_map(Step::Acknowledge),
        2 => (0..3u8, any::<Index>()).prop_map(|(who, at)| Step::Claim(who, at)),
        1 => any::<Index>().prop_map(Step::Release),
        1 => (0..3u8).prop_map(Step::Dismiss),
    ]
}

#[derive(Default)]
struct Model {
    /// Every ID that was ever added, after `0-0`.
    ids: Vec<StreamId>,
    entries: BTreeMap<StreamId, Words>,
    /// Of pending entries. Released ones have [`NOBODY`].
    owners: BTreeMap<StreamId, u8>,
    /// Each ID whenever it was delivered or released.
    turns: Vec<StreamId>,
    read_to: StreamId,
}

fn deliver<T>(stream: &mut Stream, who: u8, act: impl FnOnce(&mut Delivery) -> T) -> T {
    let Stream { entries, groups, .. } = stream;
    let name = [who];
    let mut delivery = Delivery::begin(entries, groups.get(b"g").unwrap(), &name, 5);
    let (result, changes) = (act(&mut delivery), delivery.end());
    groups.edit(b"g", |group| group.apply(&name, 5, &changes));
    result
}

fn apply(step: Step, stream: &mut Stream, model: &mut Model) {
    match step {
        Step::Add(gap, words) => {
            let id = StreamId::from(u128::from(stream.entries.history.last_id) + gap);
            let limits = Limits { stream_node_max_entries: 4, ..Limits::default() };
            stream.entries.push(id, &words, &limits);
            model.entries.insert(id, words);
            model.ids.push(id);
        }
        Step::Delete(at, rule) => {
            let id = *at.get(&model.ids);
            let is_needed = id > model.read_to || model.owners.contains_key(&id);
            let may_go = rule != References::Respect || !is_needed;
            let expected = may_go.then(|| model.entries.remove(&id).is_some());
            model.owners.retain(|each, _| *each != id || rule != References::Delete);
            let (was_needed, mut done) = (stream.needs_deletion(id, rule), Removal::default());
            assert_eq!(stream.delete(id, rule, &mut done), expected);
            assert_eq!(was_needed, expected.map(|existed| existed || !done.released.is_empty()));
        }
        Step::Trim(most, approximate) => {
            let (threshold, references) = (Threshold::MaxLen(most), References::Keep);
            let trim = Trim { threshold, approximate, limit: usize::MAX, references };
            let (was_needed, done) = (stream.needs_trim(trim), stream.trim(trim));
            assert_eq!(was_needed, done.count() > 0 || done.met_empty_node);
            let surplus = model.entries.len().saturating_sub(most);
            let slack = if approximate { 3 } else { 0 };
            assert!((surplus.saturating_sub(slack)..=surplus).contains(&done.count()));
            (0..done.count()).for_each(|_| drop(model.entries.pop_first()));
        }
        Step::Read(who, count) => {
            let mut given = Vec::new();
            deliver(stream, who, |delivery| {
                delivery.read_new(count, false, |entry| given.push(entry.id))
            });
            assert!(
                given.iter().eq(model.entries.keys().filter(|&&id| id > model.read_to).take(count))
            );
            model.read_to = given.last().copied().unwrap_or(model.read_to);
            model.turns.extend(&given);
            model.owners.extend(given.into_iter().map(|id| (id, who)));
        }
        Step::Acknowledge(at) => {
            let id = *at.get(&model.ids);
            let was_pending = stream.groups.edit(b"g", |group| group.acknowledge(id));
            assert_eq!(was_pending, Some(model.owners.remove(&id).is_some()));
        }
        Step::Claim(who, at) => {
            let id = *at.get(&model.ids);
            let expected = model.owners.remove(&id).is_some() && model.entries.contains_key(&id);
            model.turns.push(id);
            model.owners.extend(expected.then_some((id, who)));
            assert_eq!(deliver(stream, who, |v| v.claim(id, Claim::default()).is_some()), expected);
        }
        Step::Release(at) => {
            let id = *at.get(&model.ids);
            stream.groups.edit(b"g", |group| group.release(id, 0));
            model.owners.insert(id, NOBODY);
            model.turns.push(id);
        }
        Step::Dismiss(who) => {
            stream.groups.edit(b"g", |group| group.remove_consumer(&[who]));
            model.owners.retain(|_, owner| *owner != who);
        }
    }
}

fn contents(entry: Entry) -> (StreamId, Words) {
    (entry.id, entry.words().map(|word| word.to_vec()).collect())
}

fn run(steps: Vec<Step>) -> (Stream, Model) {
    let mut stream = Stream::default();
    let mut model = Model { ids: vec![StreamId::MIN], ..Model::default() };
    stream.groups.add(b"g", Group::default());
    stream.groups.edit(b"g", Group::index_by_age);
    steps.into_iter().for_each(|step| apply(step, &mut stream, &mut model));
    (stream, model)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn entries_match_a_sorted_map(steps in vec(step(), 1..80), from: Index, to: Index) {
        let (Stream { entries, .. }, model) = run(steps);
        prop_assert_eq!(entries.len(), model.entries.len());
        for (start, end) in [(StreamId::MIN, StreamId::MAX), (*from.get(&model.ids), *to.get(&model.ids))] {
            let expected = model.entries.clone().into_iter().filter(|(id, _)| (start..=end).contains(id));
            let expected: Vec<_> = expected.collect();
            prop_assert!(entries.range(start, end).map(contents).eq(expected.clone()));
            prop_assert!(entries.reverse_range(start, end).map(contents).eq(expected.into_iter().rev()));
        }
        let checked = entries.nodes().iter().map(|node| Node::from_listpack(node.base(), node.listpack().clone()));
        let reloaded = Entries::from_nodes(checked.collect::<Option<_>>().unwrap(), entries.history);
        prop_assert_eq!(reloaded.map(|entries| entries.len()), Some(entries.len()));
    }

    #[test]
    fn each_pending_entry_has_one_place(steps in vec(step(), 1..80)) {
        let (mut stream, model) = run(steps);
        let group = stream.groups.get(b"g").unwrap();
        let owner = |pending: &Pending| pending.owner.as_ref().map_or(NOBODY, |name| name[0]);
        prop_assert!(group.pending().iter().map(|(id, p)| (*id, owner(p))).eq(model.owners.clone()));
        for (name, consumer) in group.consumers().iter() {
            let own = model.owners.iter().filter(|(_, owner)| **owner == name[0]);
            prop_assert!(consumer.pending().keys().eq(own.map(|(id, _)| id)));
        }
        let mut queue: Vec<_> = model.owners.keys().copied().collect();
        queue.sort_by_key(|id| (model.owners[id] != NOBODY, model.turns.iter().rposition(|t| t == id)));
        prop_assert!(group.oldest_first().map(|(_, id)| id).eq(queue));
        stream.groups.remove(b"g");
        prop_assert_eq!(stream.groups.bytes, 0);
    }

    #[test]
    fn a_damaged_node_is_refused_or_safe(steps in vec(step(), 1..10), at: Index, byte in 0..8u8) {
        for node in run(steps).0.entries.nodes().iter() {
            let mut bytes = node.listpack().as_bytes().to_vec();
            *at.get_mut(&mut bytes) = byte;
            if let Some(node) = Listpack::from_bytes(bytes).and_then(|l| Node::from_listpack(node.base(), l)) {
                prop_assert_eq!(node.entries().rev().count(), node.counts().0);
                prop_assert!(node.entries().all(|entry| entry.words().count() == entry.word_count()));
            }
        }
    }
}
