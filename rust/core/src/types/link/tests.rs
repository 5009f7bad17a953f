use super::*;
use crate::codec::rdb::{self, payload, tag};
use crate::keyspace::{Keyspace, Transfer};
use crate::testing::{image, saved};
use crate::types::Limits;

fn link(partner: &[u8], weight: f64) -> Link {
    Link { partner: partner.into(), weight }
}

fn load_link(version: u64, write_rest: impl FnOnce(&mut Writer)) -> Result<Link> {
    let mut writer = Writer::in_memory(false);
    writer.byte(tag::MODULE);
    writer.length(Module { name: b"test-link", oldest: version, newest: version }.id());
    module::write_string(&mut writer, b"other");
    write_rest(&mut writer);
    let entry = payload::entry_in(&writer.into_bytes(), 11, b"key", Limits::default())?;
    Ok(entry.as_object::<Link>().unwrap().clone())
}

fn bookmarked() -> Keyspace {
    let mut keyspace = Keyspace::new(1, 0);
    keyspace.db(0).store(b"a", link(b"b", 0.5), "link");
    keyspace.db(0).edit_keyless::<Bookmarks>().0.push(b"first".into());
    keyspace
}

#[test]
fn a_module_value_loads_in_each_version_that_its_type_knows() {
    assert_eq!(load_link(1, module::write_end), Ok(link(b"other", 1.0)));
    let weighted = load_link(2, |writer| {
        module::write_double(writer, 0.25);
        module::write_end(writer);
    });
    assert_eq!(weighted, Ok(link(b"other", 0.25)));
    for unknown in [0, 3] {
        let cause = load_link(unknown, module::write_end).unwrap_err().cause;
        assert_eq!(cause, "russet does not support the module type test-link");
    }
}

#[test]
fn a_module_value_with_other_parts_than_its_type_reads_is_refused() {
    assert!(load_link(1, |writer| module::write_double(writer, 0.25)).is_err());
    assert!(load_link(2, |writer| module::write_double(writer, -1.0)).is_err());
}

#[test]
fn keyless_state_is_saved_as_it_was_at_the_snapshot() {
    let mut keyspace = bookmarked();
    let snapshot = keyspace.snapshot();
    keyspace.db(0).edit_keyless::<Bookmarks>().0.push(b"second".into());
    assert_eq!(keyspace.context.changes.dirty, 3);
    let mut loaded = keyspace.blank();
    rdb::load(&saved(snapshot), &mut loaded, true).unwrap();
    keyspace.adopt(loaded);
    assert_eq!(keyspace.keyless().get(), Some(&Bookmarks(vec![b"first".into()])));
    assert_eq!(keyspace.db(0).read(b"a"), Ok(Some(&link(b"b", 0.5))));
}

#[test]
fn keyless_state_has_the_layout_of_module_aux_data() {
    let id = Bookmarks::MODULE.id().to_be_bytes();
    let record = [&[247, 0x81], &id[..], &[2, 1, 2, 1, 5, 5], b"first", &[0, tag::SELECT]].concat();
    assert!(saved(bookmarked().snapshot())[9..].starts_with(&record));
}

#[test]
fn empty_keyless_state_is_left_out_of_a_file() {
    let mut keyspace = Keyspace::new(1, 0);
    let without = saved(keyspace.snapshot());
    keyspace.db(0).edit_keyless::<Bookmarks>();
    assert_eq!(saved(keyspace.snapshot()), without);
}

#[test]
fn keyless_state_is_rebuilt_by_commands_before_the_keys() {
    let mut log = Vec::new();
    image(bookmarked().snapshot()).write_commands(&mut log, || Ok(())).unwrap();
    let place = |text: &[u8]| memchr::memmem::find(&log, text).unwrap();
    assert!(place(b"BOOKMARK\r\n$5\r\nfirst") < place(b"RESTORE"));
}

#[test]
fn a_type_hears_of_a_rename_and_not_of_a_copy() {
    let mut keyspace = bookmarked();
    keyspace.db(0).store(b"b", link(b"a", 1.0), "link");
    assert!(keyspace.transfer((0, b"a"), (0, b"renamed"), Transfer::Rename { replace: false }));
    assert!(keyspace.transfer((0, b"renamed"), (0, b"copy"), Transfer::Copy { replace: false }));
    assert_eq!(keyspace.db(0).read(b"b"), Ok(Some(&link(b"renamed", 1.0))));
}
