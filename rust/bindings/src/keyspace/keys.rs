//! Methods on keys of any type.

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Entry, EventClass, Intent, Transfer};
use russet_core::types::hash::Hash;
use russet_core::types::{Kind, Stored};

use super::Db;
use crate::errors::Outcome;
use crate::reply::Reply;
use crate::strings::Strings;

/// Give a key a deadline, or remove it if that is due, and record whichever happened.
pub fn change_deadline(db: &mut core::Db, position: usize, key: &[u8], deadline: i64) {
    if db.is_due(deadline) {
        db.remove(key);
        db.record_instead(&[b"DEL", key]);
    } else {
        db.set_deadline(position, Some(deadline));
        db.record_instead(&[b"PEXPIREAT", key, itoa::Buffer::new().format(deadline).as_bytes()]);
    }
}

#[pymethods]
impl Db {
    fn __len__(&self, py: Python) -> Outcome<usize> {
        self.with(py, |db| Ok(db.table().len()))
    }

    /// Whether a key is live, leaving no trace of the question.
    fn __contains__(&self, py: Python, key: &[u8]) -> Outcome<bool> {
        self.with(py, |db| Ok(db.find(key, Intent::Peek).is_some()))
    }

    fn count_existing(&self, py: Python, keys: Strings, touch: bool) -> Outcome<usize> {
        let intent = if touch { Intent::Read } else { Intent::Inspect };
        self.with(py, |db| {
            // TOUCH stamps keys even for a client that has asked for CLIENT NO-TOUCH.
            let untouched = std::mem::take(&mut db.context.access.untouched);
            let count = keys.iter().filter(|key| db.find(key, intent).is_some()).count();
            db.context.access.untouched = untouched;
            Ok(count)
        })
    }

    fn delete(&self, py: Python, keys: Strings) -> Outcome<usize> {
        // A hidden key has only left for another node, as when this replica's master trims.
        let remove = |db: &mut russet_core::keyspace::Db, key| match db.hides(key) {
            true => db.discard(key),
            false => db.remove(key),
        };
        self.with(py, |db| Ok(keys.iter().filter(|key| remove(db, key)).count()))
    }

    #[pyo3(signature = (key, counted = true))]
    fn type_of(&self, py: Python, key: &[u8], counted: bool) -> Outcome<Option<&'static str>> {
        let intent = if counted { Intent::Inspect } else { Intent::Peek };
        self.with(py, |db| Ok(db.entry(key, intent).map(|entry| entry.value().kind().name())))
    }

    fn linked_keys(&self, py: Python, key: &[u8]) -> Outcome<Vec<Vec<u8>>> {
        self.with(py, |db| {
            let linked = db.entry(key, Intent::Peek).map(|entry| entry.value().linked_keys());
            Ok(linked.into_iter().flatten().map(<[u8]>::to_vec).collect())
        })
    }

    fn encoding_of(&self, py: Python, key: &[u8]) -> Outcome<Option<&'static str>> {
        let encoding = |entry: &Entry| entry.value().encoding(key);
        self.with(py, |db| {
            // OBJECT counts as a hit or a miss, but a miss raises no event.
            let found = db.entry(key, Intent::Peek).map(encoding);
            db.context.stats.keyspace_hits += u64::from(found.is_some());
            db.context.stats.keyspace_misses += u64::from(found.is_none());
            Ok(found)
        })
    }

    fn memory_usage(&self, py: Python, key: &[u8]) -> Outcome<Option<usize>> {
        let size = |entry: &Entry| size_of::<Entry>() + entry.heap_size();
        self.with(py, |db| Ok(db.entry(key, Intent::Peek).map(size)))
    }

    /// A key's deadline; -1 if it has none, and -2 if there is no such key.
    fn deadline(&self, py: Python, key: &[u8]) -> Outcome<i64> {
        self.with(py, |db| {
            Ok(db.find(key, Intent::Inspect).map_or(-2, |at| db.table().deadline(at).unwrap_or(-1)))
        })
    }

    #[expect(clippy::too_many_arguments, reason = "they are EXPIRE's own")]
    fn expire(
        &self,
        py: Python,
        key: &[u8],
        deadline: i64,
        nx: bool,
        xx: bool,
        gt: bool,
        lt: bool,
    ) -> Outcome<bool> {
        self.with(py, |db| {
            let Some(position) = db.find(key, Intent::Write) else { return Ok(false) };
            let refused = match db.table().deadline(position) {
                None => xx || gt,
                Some(current) => nx || (gt && deadline <= current) || (lt && deadline >= current),
            };
            if refused {
                return Ok(false);
            }
            change_deadline(db, position, key, deadline);
            Ok(true)
        })
    }

    fn persist(&self, py: Python, key: &[u8]) -> Outcome<bool> {
        self.with(py, |db| {
            let volatile =
                db.find(key, Intent::Write).filter(|&at| db.table().deadline(at).is_some());
            Ok(volatile.map(|position| db.set_deadline(position, None)).is_some())
        })
    }

    fn rename(&self, py: Python, key: &[u8], new_key: &[u8], replace: bool) -> bool {
        let (from, to) = ((self.index, key), (self.index, new_key));
        self.keyspace().borrow(py).transfer(from, to, Transfer::Rename { replace })
    }

    fn copy(&self, py: Python, key: &[u8], target: &Db, new_key: &[u8], replace: bool) -> bool {
        let (from, to) = ((self.index, key), (target.index, new_key));
        self.keyspace().borrow(py).transfer(from, to, Transfer::Copy { replace })
    }

    fn move_to(&self, py: Python, key: &[u8], target: &Db) -> bool {
        self.keyspace().borrow(py).transfer((self.index, key), (target.index, key), Transfer::Move)
    }

    fn random_key(&self, py: Python, spares_expired: bool) -> Outcome<Option<Vec<u8>>> {
        self.with(py, |db| {
            Ok(db.sparing_expired_if(spares_expired, core::Db::random_key).map(|key| key.to_vec()))
        })
    }

    fn keys(&self, py: Python, pattern: &[u8]) -> Outcome<Reply> {
        self.reply(py, |db, out| {
            out.counted(ReplyWriter::array, |out| {
                db.keys_matching(pattern).map(|key| out.bulk(key)).count()
            });
            Ok(())
        })
    }

    #[pyo3(signature = (cursor, count, pattern, type_name, spares_expired = false))]
    fn scan(
        &self,
        py: Python,
        cursor: u64,
        count: usize,
        pattern: &[u8],
        type_name: Option<&[u8]>,
        spares_expired: bool,
    ) -> Outcome<Reply> {
        let scan = self.scan_from(py, cursor);
        self.reply(py, |db, out| {
            scan.write_page(out, |out| {
                let mut found = 0;
                let visit = |key: &[u8], kind: Kind| {
                    if type_name.is_none_or(|it| it.eq_ignore_ascii_case(kind.name().as_bytes())) {
                        out.bulk(key);
                        found += 1;
                    }
                };
                let next = db.sparing_expired_if(spares_expired, |db| {
                    db.scan(scan.position, count, pattern, visit)
                });
                (found, next)
            });
            Ok(())
        })
    }

    /// For INFO: keys with a deadline, their mean time left, and hashes with field deadlines.
    fn expiry_summary(&self, py: Python) -> Outcome<(usize, i64, usize)> {
        self.with(py, |db| {
            let table = db.table();
            let left = table.mean_deadline().map_or(0, |mean| mean.saturating_sub(db.now()).max(0));
            Ok((table.volatile(), left, table.with_element_deadlines_of(Hash::KIND)))
        })
    }

    fn notify(&self, py: Python, letters: &[u8], event: &str, key: &[u8]) {
        let class = EventClass::from_letters(letters);
        self.keyspace().borrow(py).db(self.index).notify(class, event, key);
    }

    /// Start watching a key. The result differs from that of `unwatch` if the key changed between.
    fn watch(&self, py: Python, key: &[u8]) -> Outcome<(bool, u64)> {
        self.with(py, |db| {
            Ok((db.find(key, Intent::Peek).is_some(), db.context.changes.watch(self.index, key)))
        })
    }

    fn unwatch(&self, py: Python, key: &[u8]) -> Outcome<(bool, u64)> {
        self.with(py, |db| {
            // The version comes first: removing a key that was never seen alive is no change.
            let version = db.context.changes.unwatch(self.index, key);
            Ok((db.find(key, Intent::Peek).is_some(), version))
        })
    }

    fn set_awaited(&self, py: Python, key: &[u8], awaited: bool) {
        self.keyspace().borrow(py).context.changes.set_awaited(self.index, key, awaited);
    }
}
