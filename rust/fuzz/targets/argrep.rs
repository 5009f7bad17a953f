//! A regular expression of ARGREP, which is also the element that it is tried on.
#![no_main]

use russet_core::types::Limits;
use russet_core::types::array::{Array, Item, Search};

libfuzzer_sys::fuzz_target!(|expression: &[u8]| {
    match Search::parse([b"-", b"+"], [&b"RE"[..], expression]) {
        Ok(search) => {
            let mut array = Array::new(&Limits::default());
            array.set(0, Item::parse(expression), &Limits::default());
            assert!(search.run(&array, |_, _| {}).unwrap() <= 1);
        }
        // Only depth may make the regex crate refuse a translation, and that takes many bytes.
        Err(error) => assert!(expression.len() > 20 || !error.text().contains("Nested")),
    }
});
