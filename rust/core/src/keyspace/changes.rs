//! Who needs to hear that a key changed: WATCH, blocked clients, client-side caches and subscribers
//! to keyspace events. With nobody listening, a change costs a few untaken branches.

use ahash::AHashMap;

use super::Readers;
use crate::structures::SmallBytes;

/// A set of the classes that `notify-keyspace-events` selects, one bit for each letter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct EventClass(u64);

impl EventClass {
    pub const GENERIC: Self = Self::from_letters(b"g");
    pub const MODULE: Self = Self::from_letters(b"d");
    pub const EXPIRED: Self = Self::from_letters(b"x");
    pub const EVICTED: Self = Self::from_letters(b"e");
    pub const KEY_MISS: Self = Self::from_letters(b"m");
    pub const NEW: Self = Self::from_letters(b"n");
    pub const OVERWRITTEN: Self = Self::from_letters(b"o");
    pub const TYPE_CHANGED: Self = Self::from_letters(b"c");
    /// Not a class, but the channels that name the elements which have changed.
    const SUBKEY_CHANNELS: Self = Self::from_letters(b"STIV");

    pub const fn from_letters(letters: &[u8]) -> Self {
        match letters {
            [] => Self(0),
            [b'$', rest @ ..] => Self(1 | Self::from_letters(rest).0),
            [letter, rest @ ..] => Self(1 << (*letter % 64) | Self::from_letters(rest).0),
        }
    }
}

/// Something for the engine to pass on once the keyspace is no longer borrowed.
#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    Event {
        db: usize,
        name: SmallBytes,
        key: SmallBytes,
        subkeys: Vec<SmallBytes>,
    },
    /// `by_command` is false for expiry and eviction.
    Invalidated {
        key: SmallBytes,
        by_command: bool,
    },
    Flushed,
}

#[derive(Default)]
struct Interest {
    watchers: usize,
    version: u64,
    awaited: bool,
    ready: bool,
}

#[derive(Default)]
pub struct Changes {
    /// How many changes commands have ever made, as Redis counts them.
    pub dirty: u64,
    /// The edits that count for no change there.
    pub(super) uncounted: u64,
    pub event_classes: EventClass,
    /// Whether any client caches keys.
    pub tracking: bool,
    /// Whether any client hears of changes to keys that it has not read.
    pub tracks_every_key: bool,
    pub readers: Readers,
    pub notices: Vec<Notice>,
    /// By database, the keys that are watched or awaited.
    interests: Vec<AHashMap<SmallBytes, Interest>>,
    ready: Vec<(usize, SmallBytes)>,
}

impl Changes {
    /// A command that raises this has an effect.
    #[inline]
    pub fn marks(&self) -> u64 {
        self.dirty + self.uncounted
    }

    #[inline]
    pub fn notify(&mut self, class: EventClass, name: &str, db: usize, key: &[u8]) {
        if self.event_classes.0 & class.0 != 0 {
            let (name, key) = (SmallBytes::new(name.as_bytes()), SmallBytes::new(key));
            self.notices.push(Notice::Event { db, name, key, subkeys: Vec::new() });
        }
    }

    /// Add elements to the latest event, which is of this class.
    #[inline]
    pub(super) fn name_subkeys<'n>(
        &mut self,
        class: EventClass,
        names: impl IntoIterator<Item = &'n [u8]>,
    ) {
        if self.event_classes.0 & EventClass::SUBKEY_CHANNELS.0 != 0
            && self.event_classes.0 & class.0 != 0
            && let Some(Notice::Event { subkeys, .. }) =
                self.notices.iter_mut().rfind(|notice| matches!(notice, Notice::Event { .. }))
        {
            subkeys.extend(names.into_iter().map(SmallBytes::new));
        }
    }

    /// A key's value or existence has changed.
    #[inline]
    pub(super) fn touch(&mut self, db: usize, key: &[u8], by_command: bool) {
        if self.outdate(db, key, by_command) {
            self.wake(db, key);
        }
    }

    /// As [`Self::touch`], for a change that can end no wait. Says whether the key is awaited.
    #[inline]
    pub(super) fn outdate(&mut self, db: usize, key: &[u8], by_command: bool) -> bool {
        if self.tracking {
            self.invalidate(key, by_command);
        }
        self.interest(db, key).is_some_and(|interest| {
            interest.version += 1;
            interest.awaited
        })
    }

    fn invalidate(&mut self, key: &[u8], by_command: bool) {
        if self.tracks_every_key || self.readers.contains(key) {
            self.notices.push(Notice::Invalidated { key: SmallBytes::new(key), by_command });
        }
    }

    /// A whole database has changed; `affects` says which keys that touches.
    pub(super) fn touch_all(&mut self, db: usize, affects: impl Fn(&[u8]) -> bool) {
        let keys = self.interests.get(db).into_iter().flat_map(|interests| interests.keys());
        for key in keys.filter(|key| affects(key)).cloned().collect::<Vec<_>>() {
            self.edit_interest(db, &key, |interest| interest.version += 1);
            self.wake(db, &key);
        }
    }

    /// Have the clients that are blocked on a key try again.
    pub fn wake(&mut self, db: usize, key: &[u8]) {
        if let Some(interest) = self.interest(db, key)
            && interest.awaited
            && !std::mem::replace(&mut interest.ready, true)
        {
            self.ready.push((db, SmallBytes::new(key)));
        }
    }

    /// Start watching a key, and give its version.
    pub fn watch(&mut self, db: usize, key: &[u8]) -> u64 {
        self.edit_interest(db, key, |interest| {
            interest.watchers += 1;
            interest.version
        })
    }

    /// Stop watching a key, and give its version.
    pub fn unwatch(&mut self, db: usize, key: &[u8]) -> u64 {
        self.edit_interest(db, key, |interest| {
            interest.watchers = interest.watchers.saturating_sub(1);
            interest.version
        })
    }

    pub fn set_awaited(&mut self, db: usize, key: &[u8], awaited: bool) {
        self.edit_interest(db, key, |interest| interest.awaited = awaited);
    }

    #[inline]
    pub fn has_ready_keys(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The awaited keys that have changed, in order.
    pub fn take_ready_keys(&mut self) -> Vec<(usize, SmallBytes)> {
        let ready = std::mem::take(&mut self.ready);
        for (db, key) in &ready {
            self.edit_interest(*db, key, |interest| interest.ready = false);
        }
        ready
    }

    #[inline]
    fn interest(&mut self, db: usize, key: &[u8]) -> Option<&mut Interest> {
        self.interests.get_mut(db)?.get_mut(key)
    }

    fn edit_interest<T>(
        &mut self,
        db: usize,
        key: &[u8],
        edit: impl FnOnce(&mut Interest) -> T,
    ) -> T {
        if self.interests.len() <= db {
            self.interests.resize_with(db + 1, AHashMap::new);
        }
        let interest = self.interests[db].entry(SmallBytes::new(key)).or_default();
        let result = edit(interest);
        if interest.watchers == 0 && !interest.awaited {
            self.interests[db].remove(key);
        }
        result
    }
}
