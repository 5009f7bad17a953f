//! Intersection, union and difference. `None` stands for a missing key.

use super::Set;
use crate::structures::Element;
use crate::types::{Limits, Type};

/// The members common to all, in the order of the smallest set.
pub fn common<'a>(sets: &[Option<&'a Set>]) -> impl Iterator<Item = Element<'a>> + use<'a> {
    let mut sets: Vec<_> = sets.iter().copied().collect::<Option<_>>().unwrap_or_default();
    sets.sort_by_key(|set| set.len());
    let candidates = sets.first().map(|smallest| smallest.iter()).into_iter().flatten();
    candidates.filter(move |&member| sets[1..].iter().all(|set| set.contains(member)))
}

pub fn intersection(sets: &[Option<&Set>], limits: &Limits) -> Set {
    let members: Vec<_> = common(sets).collect();
    Set::from_ints(members.iter().copied(), members.len(), limits).unwrap_or_else(|| {
        // An intset that is past a lowered limit becomes a table, and never a listpack.
        let smallest = sets.iter().flatten().min_by_key(|set| set.len());
        let mut result = match smallest.and_then(|set| set.as_intset()) {
            Some(_) => Set::table(),
            None => Set::expecting(b"", members.len(), limits),
        };
        result.extend(members.into_iter(), limits);
        result
    })
}

/// An empty set in which to gather a reply. Integers stay in order, and no listpack is searched.
pub fn scratch(sets: &[Option<&Set>]) -> Set {
    let all_ints = sets.iter().flatten().all(|set| set.as_intset().is_some());
    if all_ints { Set::default() } else { Set::table() }
}

/// `result` starts empty, and decides the encoding to start from.
pub fn union(mut result: Set, sets: &[Option<&Set>], limits: &Limits) -> Set {
    result.extend(sets.iter().flatten().flat_map(|set| set.iter()), limits);
    result
}

/// The members of the first set that no other has. `result` is as for [`union`].
pub fn difference(mut result: Set, sets: &[Option<&Set>], limits: &Limits) -> Set {
    let [Some(first), others @ ..] = sets else { return result };
    let mut others: Vec<_> = others.iter().flatten().collect();
    if others.iter().any(|&&other| std::ptr::eq(other, *first)) {
        return result;
    }
    // Probing stops at the first set that has the member, so count half of its worst case.
    let probes = first.len() * (others.len() + 1) / 2;
    if probes <= first.len() + others.iter().map(|set| set.len()).sum::<usize>() {
        others.sort_by_key(|set| std::cmp::Reverse(set.len()));
        let is_kept = |&member: &Element| !others.iter().any(|set| set.contains(member));
        result.extend(first.iter().filter(is_kept), limits);
    } else {
        result.extend(first.iter(), limits);
        for member in others.iter().flat_map(|set| set.iter()) {
            result.remove(member);
        }
    }
    result
}
