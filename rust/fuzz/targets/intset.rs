//! An intset is in order, and stays sound when it is widened.
#![no_main]

use russet_core::structures::intset::Intset;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(mut intset) = Intset::from_bytes(bytes.to_vec()) else { return };
    let members: Vec<_> = intset.iter().collect();
    assert!((0..).zip(&members).all(|(at, &member)| intset.search(member) == Ok(at)));
    assert_eq!(intset.insert(i64::MIN), !members.contains(&i64::MIN));
    let widened = Intset::from_bytes(intset.as_bytes().to_vec()).unwrap();
    assert!(members.iter().all(|&member| widened.search(member).is_ok()));
});
