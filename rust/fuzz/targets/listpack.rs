//! A listpack reads the same in both directions, and stays sound when it is edited.
#![no_main]

use russet_core::structures::Element;
use russet_core::structures::listpack::Listpack;
use russet_fuzz::{sized, texts};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    drop(Listpack::from_bytes(body.to_vec()));
    let Some(mut listpack) = Listpack::from_bytes(sized(body)) else { return };
    let mut model = texts(listpack.iter());
    assert_eq!(model.len(), listpack.len());
    assert!(texts(listpack.iter().rev()).iter().eq(model.iter().rev()));
    assert!(model.iter().take(9).all(|text| listpack.find(text, 1).is_some()));

    let (middle, removed) = (model.len() / 2, model.len().min(1));
    listpack.splice(listpack.offset_of(middle), removed, &[Element::Bytes(b"new")]);
    model.splice(middle..middle + removed, [b"new".to_vec()]);
    assert_eq!(texts(Listpack::from_bytes(listpack.as_bytes().to_vec()).unwrap().iter()), model);
});
