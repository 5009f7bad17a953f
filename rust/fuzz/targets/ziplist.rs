//! What is read from a ziplist survives being written as a ziplist and as a listpack.
#![no_main]

use russet_core::structures::listpack::Listpack;
use russet_core::structures::ziplist;
use russet_fuzz::{sized, texts};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    drop(ziplist::decode(body));
    let bytes = sized(body);
    let Some(elements) = ziplist::decode(&bytes) else { return };
    let (model, again) = (texts(elements.clone()), ziplist::encode(elements.clone()).unwrap());
    assert_eq!(texts(ziplist::decode(&again).unwrap()), model);
    assert_eq!(texts(Listpack::from_iter(elements).iter()), model);
});
