use std::collections::HashSet;

use super::*;

fn with_limit(entries: usize) -> Limits {
    Limits { zset_max_listpack_entries: entries, ..Limits::default() }
}

fn owned<'a>(members: impl Iterator<Item = Scored<'a>>) -> Vec<(f64, Vec<u8>)> {
    members.map(|(member, score)| (score, member.to_vec())).collect()
}

fn set(zset: &mut SortedSet, member: &[u8], score: f64, limits: &Limits) {
    zset.apply(zset.plan(member, score, Conditions::default()).unwrap().unwrap(), limits);
}

/// Grow a sorted set and shrink it again beside a sorted vector, comparing every kind of read.
fn check_against_a_vector(seed: u64, members: u32, scores: i32, limits: &Limits) {
    let (mut zset, mut model) = (SortedSet::default(), Vec::<(f64, Vec<u8>)>::new());
    let (mut rng, steps) = (Rng::with_seed(seed), members * 8);
    for step in 0..steps {
        let member = rng.u32(..members).to_string().into_bytes();
        let score = f64::from(rng.i32(-scores..=scores)) / 2.0;
        let rank = model.iter().position(|(_, held)| *held == member);
        assert_eq!(zset.rank(&member), rank.map(|rank| (rank, model[rank].0)));

        let start = rng.usize(..=model.len());
        let ranks = start..model.len().min(start + rng.usize(..6));
        assert_eq!(owned(zset.range(ranks.clone(), false)), model[ranks.clone()]);
        assert!(
            owned(zset.range(ranks.clone(), true)).iter().eq(model[ranks.clone()].iter().rev())
        );
        let below = |bound: f64| model.partition_point(|(held, _)| *held < bound);
        let (interval, expected) = (
            Interval::Score(Cut::Before(score), Cut::After(score + 0.5)),
            below(score)..below(score + 1.0),
        );
        assert_eq!(zset.ranks(&interval), expected);
        assert_eq!(zset.with_scores(score..score + 1.0).count(), expected.len());

        if rng.u32(..steps / 2) + steps / 2 >= step {
            set(&mut zset, &member, score, limits);
            model.retain(|(_, held)| *held != member);
            let item = (score, member);
            model.insert(model.partition_point(|held| *held < item), item);
        } else if rng.bool() {
            assert_eq!(zset.remove(&member), rank.map(|rank| model.remove(rank)).is_some());
        } else {
            zset.remove_range(ranks.clone());
            model.drain(ranks);
        }
        if step % members == 0 {
            zset = zset.unordered().collect::<Builder>().finish(limits);
        }
        assert_eq!(zset.len(), model.len());
    }
    assert_eq!(owned(zset.iter()), model);
}

#[test]
fn a_listpack_behaves_as_a_sorted_vector() {
    (0..20).for_each(|seed| check_against_a_vector(seed, 40, 10, &with_limit(128)));
}

#[test]
fn a_skiplist_behaves_as_a_sorted_vector() {
    (0..40).for_each(|seed| check_against_a_vector(seed, 30, 10, &with_limit(seed as usize % 8)));
    for scores in [0, 20, 100_000] {
        check_against_a_vector(7, 1200, scores, &with_limit(0));
    }
}

#[test]
fn a_skiplist_is_compact_and_gives_its_memory_back() {
    let (mut zset, limits, mut rng) = (SortedSet::default(), with_limit(0), Rng::with_seed(1));
    for n in 0..50_000 {
        set(&mut zset, format!("m:{n:09}").as_bytes(), rng.f64(), &limits);
    }
    let full = zset.heap_size();
    assert!(full < 52 * zset.len(), "{full}");
    let kept = owned(zset.range(0..50, false).chain(zset.range(49_950..50_000, false)));
    zset.remove_range(50..49_950);
    assert!(zset.heap_size() < full / 50, "{}", zset.heap_size());
    assert_eq!(owned(zset.iter()), kept);
    assert_eq!(zset.rank(&kept[77].1), Some((77, kept[77].0)));
}

#[test]
fn a_scan_meets_every_member_whose_score_changes_meanwhile() {
    let (mut zset, limits, mut rng) = (SortedSet::default(), with_limit(0), Rng::with_seed(2));
    (0..2000u32).for_each(|n| set(&mut zset, &n.to_be_bytes(), 0.0, &limits));
    let (mut seen, mut cursor) = (HashSet::new(), 0);
    loop {
        let (members, next) = zset.scan(cursor, 10);
        seen.extend(members.map(|(member, _)| member.to_vec()));
        cursor = next;
        if cursor == 0 {
            break;
        }
        for _ in 0..20 {
            set(&mut zset, &rng.u32(..3000).to_be_bytes(), rng.f64(), &limits);
            zset.remove(&(rng.u32(..3000) | 1).to_be_bytes());
        }
    }
    assert!((0..2000u32).step_by(2).all(|n| seen.contains(&n.to_be_bytes()[..])));
}

#[test]
fn a_foreign_listpack_is_checked_and_put_in_order() {
    let read = |words: &str, entries| {
        let listpack = words.split(' ').map(|word| Element::Bytes(word.as_bytes())).collect();
        SortedSet::from_listpack(listpack, &with_limit(entries))
    };
    let expected = [(1.5, b"b".to_vec()), (f64::INFINITY, b"a".to_vec())];
    for (words, entries, encoding) in [
        ("b 1.5 a inf", 2, "listpack"),
        ("a inf b 1.5", 2, "listpack"),
        ("b 1.5 a inf", 1, "skiplist"),
    ] {
        let zset = read(words, entries).unwrap();
        assert_eq!((&owned(zset.iter())[..], zset.encoding()), (&expected[..], encoding));
    }
    for words in ["a", "a 1 b", "a x", "a nan", "a 1 a 2"] {
        assert!(read(words, 9).is_none(), "{words}");
    }
}

#[test]
fn ranges_and_pops_are_right_in_a_set_large_enough_to_be_prefetched() {
    let (mut zset, limits, len) = (SortedSet::default(), Limits::default(), 40_000);
    for n in (0..len).map(|n| n * 7919 % len) {
        set(&mut zset, n.to_string().as_bytes(), n as f64, &limits);
    }
    for start in (0..len - 32).step_by(97).chain([len - 32]) {
        let ranks = start..len.min(start + 32 + start % 1500);
        let scores = |reverse| zset.range(ranks.clone(), reverse).map(|(_, score)| score as usize);
        assert!(scores(false).eq(ranks.clone()) && scores(true).eq(ranks.clone().rev()));
    }
    for popped in 1..5000 {
        zset.remove_range(0..1);
        zset.remove_range(zset.len() - 1..zset.len());
        let end = |reverse| zset.range(0..zset.len(), reverse).next().unwrap().1 as usize;
        assert_eq!((end(false), end(true)), (popped, len - 1 - popped));
    }
}
