//! A JSON path on the first line, and a document after it, whose matches are then edited.
#![no_main]

use russet_core::keyspace::Entry;
use russet_core::types::Limits;
use russet_core::types::json::{Change, Json, JsonRef, Location, Path, Printer};
use russet_fuzz::check;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = input.splitn(2, |&byte| byte == b'\n');
    let Ok(path) = Path::parse(lines.next().unwrap_or_default()) else { return };
    let fallback = br#"{"a":[1,2,{"b":"ab"}],"b":[0.5],"c":{"a":null}}"#;
    let mut json = Json::parse(lines.next().unwrap_or_default(), None)
        .unwrap_or_else(|_| Json::parse(fallback, None).unwrap());
    let before = json.clone();
    let root = before.root();
    let (Ok(matches), Ok(found)) = (path.select(root), path.locate(root, |_| true)) else { return };
    let mut locations: Vec<_> = found.into_iter().flatten().collect();
    assert_eq!(matches.len(), locations.len());
    for (value, location) in matches.iter().zip(&locations).take(100) {
        assert!(root.at(location).unwrap().is_same_as(*value));
    }
    Location::keep_outermost(&mut locations);
    locations.dedup();
    for (number, location) in locations.iter().enumerate().take(100) {
        let removes = number % 2 == 1 && !location.is_empty();
        json.apply(
            location,
            &if removes { Change::Remove } else { Change::Replace(JsonRef::Null) },
        );
    }
    let mut printer = Printer::new(None);
    assert!(Json::parse(printer.text(|printer| printer.value(json.root())).unwrap(), None).is_ok());
    check(&Entry::new(b"key", json.into()), &Limits::default());
});
