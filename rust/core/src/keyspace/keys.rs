//! Operations on keys and whole databases, whatever they hold.

use super::write::free_elsewhere;
use super::{Db, Entry, EventClass, ExpiryMode, Intent, Keyspace, Notice, Table};
use crate::codec::glob;
use crate::structures::SmallBytes;
use crate::structures::index::scan_window;
use crate::types::Kind;

/// Tables with more keys than this are worth a thread to free.
const LARGEST_FLUSHED_IN_PLACE: usize = 4096;

impl Db<'_> {
    /// The live keys that match a pattern.
    pub fn keys_matching(&self, pattern: &[u8]) -> impl Iterator<Item = &[u8]> {
        (0..self.table.len())
            .filter(|&position| !self.is_expired_at(position) && !self.is_hidden_at(position))
            .map(|position| self.table.entry(position).key())
            .filter(move |key| glob::matches(pattern, key))
    }

    /// One step of SCAN: visit the live keys that match a pattern among `count` entries, and give
    /// the next cursor.
    pub fn scan(
        &mut self,
        cursor: u64,
        count: usize,
        pattern: &[u8],
        mut visit: impl FnMut(&[u8], Kind),
    ) -> u64 {
        let window = scan_window(cursor, count, self.table.len());
        for position in window.clone().rev() {
            if !glob::matches(pattern, self.table.entry(position).key())
                || self.is_hidden_at(position)
            {
                continue;
            }
            if self.is_expired_at(position) {
                self.expire_at(position, Intent::Read);
            } else {
                let entry = self.table.entry(position);
                visit(entry.key(), entry.value().kind());
            }
        }
        window.start as u64
    }

    /// A live key, drawn at random.
    pub fn random_key(&mut self) -> Option<SmallBytes> {
        // Where expired keys are kept there may be nothing else, so settle for one in the end.
        let mut patience = 100;
        while !self.table.is_empty() {
            let position = self.random_visible(false)?;
            if patience == 0 || !self.is_expired_at(position) {
                return Some(SmallBytes::new(self.table.entry(position).key()));
            }
            self.expire_at(position, Intent::Read);
            patience -= usize::from(self.context.expiry_mode == ExpiryMode::Hide);
        }
        None
    }

    /// Put `table` in this database's place, telling whoever watches a key in either.
    fn exchange(&mut self, table: &mut Table) {
        std::mem::swap(self.table, table);
        self.context.changes.touch_all(self.index, in_either(self.table, table, self.context.now));
    }
}

/// The test of whether a key is alive in one of two tables.
fn in_either<'t>(one: &'t Table, other: &'t Table, now: i64) -> impl Fn(&[u8]) -> bool + 't {
    move |key| {
        [one, other].iter().any(|table| {
            table.position(key).is_some_and(|at| table.deadline(at).is_none_or(|time| time >= now))
        })
    }
}

impl Keyspace {
    /// Empty one database, or all. With `lazily`, large ones are freed off the command path.
    pub fn flush(&mut self, only: Option<usize>, lazily: bool) {
        for index in only.map_or(0..self.tables.len(), |index| index..index + 1) {
            let mut table = self.tables[index].emptied();
            self.db(index).exchange(&mut table);
            let keys = table.len() as u64;
            self.context.changes.dirty += keys;
            if lazily && (table.len() > LARGEST_FLUSHED_IN_PLACE || table.heap_size() > 1 << 20) {
                self.context.free_lazily(table, keys);
            }
        }
        self.announce_flush();
    }

    pub fn swap(&mut self, first: usize, second: usize) {
        self.context.changes.dirty += 1;
        if first != second {
            let mut table = std::mem::take(&mut self.tables[first]);
            self.db(second).exchange(&mut table);
            self.tables[first] = table;
            let affected = in_either(&self.tables[first], &self.tables[second], self.context.now);
            self.context.changes.touch_all(first, affected);
        }
    }

    /// An empty keyspace with the same settings, to load a snapshot into on the side.
    pub fn blank(&mut self) -> Self {
        let mut blank = Self::new(0, self.context.rng.u64(..));
        blank.tables = self.tables.iter().map(Table::emptied).collect();
        blank.context.now = self.context.now;
        blank.context.limits = self.context.limits;
        blank.context.access = self.context.access;
        blank.context.load_delay = self.context.load_delay;
        blank
    }

    /// Take all the keys of a keyspace that [`Self::blank`] made, in place of those here.
    pub fn adopt(&mut self, mut loaded: Self) {
        for (index, table) in loaded.tables.iter_mut().enumerate() {
            table.count_memory(self.tables[index].census().memory().is_some());
            self.db(index).exchange(table);
        }
        std::mem::swap(&mut self.context.keyless, &mut loaded.context.keyless);
        self.announce_flush();
        if loaded.tables.iter().map(Table::len).sum::<usize>() > LARGEST_FLUSHED_IN_PLACE {
            free_elsewhere(loaded);
        }
    }

    /// Copy or move a key with its deadline, and say whether that happened. It does not if the
    /// source is missing, or if the target exists and may not be replaced.
    pub fn transfer(&mut self, from: (usize, &[u8]), to: (usize, &[u8]), how: Transfer) -> bool {
        let (events, replace) = match how {
            Transfer::Copy { replace } => ((None, "copy_to"), replace),
            Transfer::Rename { replace } => ((Some("rename_from"), "rename_to"), replace),
            Transfer::Move => ((Some("move_from"), "move_to"), false),
        };
        let intent = if events.0.is_some() { Intent::Write } else { Intent::Read };
        if self.db(from.0).find(from.1, intent).is_none()
            || from == to
            || (self.db(to.0).find(to.1, Intent::Write).is_some() && !replace)
        {
            return false;
        }
        let mut source = self.db(from.0);
        let position = source.table.position(from.1).expect("the source was just found");
        let (entry, deadline) =
            (source.table.entry(position).renamed(to.1), source.table.deadline(position));
        let detached = if events.0.is_none() { entry.value().detached() } else { None };
        let entry = detached.map_or(entry, |value| Entry::new(to.1, value));
        let (stamp, kind) = (entry.stamp(), entry.value().kind());
        let dirty = source.context.changes.dirty;
        if events.0.is_some() {
            source.take(position);
        }
        // To subscribers, a key that is replaced here is new first and overwritten last.
        let mut target = self.db(to.0);
        let old = target.table.position(to.1).map(|position| target.take(position));
        let position = target.put(None, entry, deadline.into());
        target.context.changes.dirty = dirty + 1;
        if let Some(event) = events.0 {
            target.table.entry(position).set_stamp(stamp);
            target.note_change(position);
            self.db(from.0).notify(EventClass::GENERIC, event, from.1);
        }
        let mut target = self.db(to.0);
        target.notify(EventClass::GENERIC, events.1, to.1);
        if let Some(old) = old {
            target.notify(EventClass::OVERWRITTEN, "overwritten", to.1);
            if old.value().kind().is_other_type_than(kind) {
                target.notify(EventClass::TYPE_CHANGED, "type_changed", to.1);
            }
            target.free(old);
        }
        if let Transfer::Rename { .. } = how {
            kind.renamed(&mut target, from.1, to.1);
        }
        true
    }

    fn announce_flush(&mut self) {
        if self.context.changes.tracking {
            self.context.changes.notices.push(Notice::Flushed);
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Transfer {
    Copy { replace: bool },
    Rename { replace: bool },
    Move,
}
