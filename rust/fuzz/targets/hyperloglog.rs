//! Any string may be taken for a HyperLogLog, and a sound one counts the same in both forms.
#![no_main]

use russet_core::types::hyperloglog::HyperLogLog;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut string = bytes.to_vec();
    let Ok(mut sketch) = HyperLogLog::open(&mut string) else { return };
    let (was_sound, _) = (sketch.count().is_ok(), sketch.describe());
    for item in bytes.rchunks(3).take(4) {
        assert!(sketch.add(item, 300).is_ok() || !was_sound);
    }
    if let Ok(count) = sketch.count() {
        let registers = sketch.registers().unwrap();
        sketch.raise_to(&registers, 300).unwrap();
        sketch.make_dense().unwrap();
        assert_eq!((sketch.count().unwrap(), registers.count()), (count, count));
    }
});
