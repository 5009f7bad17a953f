use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::Rng;
use crate::testing::{element, seeded};

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<i64>)>;

#[derive(Debug, Clone)]
enum Operation {
    Set(Vec<u8>, bool),
    SetDeadline(Option<i64>),
    Remove,
}

fn operation() -> impl Strategy<Value = (Vec<u8>, Operation)> {
    let name = (0..24u8).prop_map(|n| if n < 8 { n.to_string() } else { format!("name{n}") });
    let operation = prop_oneof![
        3 => (element(), any::<bool>()).prop_map(|(value, keep)| Operation::Set(value, keep)),
        3 => prop::option::weighted(0.8, 1..20i64).prop_map(Operation::SetDeadline),
        1 => Just(Operation::Remove),
    ];
    (name.prop_map(String::into_bytes), operation)
}

fn contents<'a>(fields: impl Iterator<Item = Field<'a>>) -> Model {
    fields.map(|field| (field.name.to_vec(), (field.value.to_vec(), field.deadline))).collect()
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn behaves_as_a_map(
        operations in vec(operation(), 1..150),
        hash_max_listpack_entries in select(&[0, 6, 512][..]),
        hash_max_listpack_value in select(&[64, 10_000][..]),
    ) {
        let limits =
            Limits { hash_max_listpack_entries, hash_max_listpack_value, ..Limits::default() };
        let (mut hash, mut model) = (Hash::default(), Model::new());
        for (name, operation) in operations {
            match operation {
                Operation::Set(value, keep) => {
                    let added = hash.set(&name, &value, keep, &limits);
                    let deadline = model.get(&name).and_then(|old| old.1).filter(|_| keep);
                    prop_assert_eq!(added, model.insert(name.clone(), (value, deadline)).is_none());
                }
                Operation::SetDeadline(deadline) => {
                    hash.set_deadline(&name, deadline);
                    model.entry(name.clone()).and_modify(|field| field.1 = deadline);
                }
                Operation::Remove => {
                    prop_assert_eq!(hash.remove(&name), model.remove(&name).is_some());
                }
            }
            let found = hash.get(&name).map(|field| (field.value.to_vec(), field.deadline));
            prop_assert_eq!(found.as_ref(), model.get(&name));
            prop_assert_eq!(hash.len(), model.len());
            prop_assert_eq!(hash.element_deadline(), model.values().filter_map(|f| f.1).min());
        }
        prop_assert_eq!(&contents(hash.iter()), &model);
        let sample = contents(hash.sample(&mut Rng::with_seed(1), 100, 10).unwrap());
        model.retain(|_, field| field.1.is_none_or(|deadline| deadline >= 10));
        prop_assert_eq!(sample, model);
    }
}

#[test]
fn a_table_gives_up_its_fields_in_the_order_of_their_deadlines() {
    let (mut hash, mut rng, limits) = (Hash::default(), Rng::with_seed(3), Limits::default());
    let mut deadlines: Vec<_> = (0..5000).map(|_| rng.i64(1..2000)).collect();
    for (n, &deadline) in deadlines.iter().enumerate() {
        assert!(hash.load_field(&n.to_be_bytes(), b"value", Some(deadline), &limits));
    }
    deadlines.sort_unstable();
    for deadline in deadlines {
        assert_eq!(hash.element_deadline(), Some(deadline));
        assert!(hash.remove(&hash.first_to_expire().unwrap().name.to_vec()));
    }
    assert!(hash.is_empty());
}

#[test]
fn a_listpack_is_adopted_only_if_it_holds_distinct_pairs() {
    let adopt = |words: &str, hash_max_listpack_entries| {
        let pairs = words.split(' ').map(|word| Element::Bytes(word.as_bytes())).collect();
        let limits = Limits { hash_max_listpack_entries, ..Limits::default() };
        Hash::from_listpack(pairs, &limits).map(|hash| hash.encoding())
    };
    assert_eq!(adopt("a 1 b 1", 2), Some("listpack"));
    assert_eq!(adopt("a 1 b 1", 1), Some("hashtable"));
    assert_eq!(adopt("a 1 a 2", 2), None);
    assert_eq!(adopt("a 1 b", 2), None);
    assert_eq!(adopt("a 1 a", 2), None);
}
