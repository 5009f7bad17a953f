//! A JSON document as RDB files hold it: a byte for the version of the format, and then the value.
#![no_main]

use russet_core::codec::rdb::{Writer, module, payload, tag};
use russet_core::types::json::{Json, Printer};
use russet_core::types::{Format, Limits, Type};
use russet_fuzz::check;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (Some((version, value)), Format::Module(format)) = (input.split_first(), Json::FORMAT)
    else {
        return;
    };
    let newest = u64::from(version % 5);
    let mut body = Writer::in_memory(false);
    body.byte(tag::MODULE);
    body.length(module::Module { newest, ..format }.id());
    // From version 3 on the value is one string, whose length the fuzzer would seldom get right.
    if newest < 3 {
        body.raw(value)
    } else {
        module::write_string(&mut body, value)
    }
    body.byte(0);
    let limits = Limits::default();
    if let Ok(entry) =
        payload::entry_in(&body.into_bytes(), payload::NEWEST_VERSION, b"key", limits)
    {
        check(&entry, &limits);
        let (root, mut printer) = (entry.as_object::<Json>().unwrap().root(), Printer::new(None));
        assert!(Json::parse(printer.text(|printer| printer.value(root)).unwrap(), None).is_ok());
    }
});
