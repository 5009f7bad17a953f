//! One key and its value, in 40 bytes.
//!
//! A string that fits beside its key in 33 bytes needs no allocation at all; an integer takes 8 of
//! them. A small hash needs only its listpack's.
//! Deadlines are kept by the [`Table`](super::Table), so keys without one pay nothing.

use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering};

use triomphe::Arc;

use super::census::Bin;
use super::table::Weight;
use crate::structures::{Element, SmallBytes};
use crate::types::hash::Hash;
use crate::types::string::{Str, StrRef};
use crate::types::{Kind, Stored, Type, Value, ValueRef};

/// A hash that has allocated more is shared with snapshots instead of copied.
const LARGEST_SMALL_HASH: usize = 1024;
const PACKED: usize = 33;
/// In place of a value's length: the eight bytes after the key are an integer.
const INTEGER: u8 = u8::MAX;

#[derive(Clone)]
pub struct Entry(Repr);

#[derive(Clone)]
enum Repr {
    Packed { stamp: Stamp, key_len: u8, value_len: u8, bytes: [u8; PACKED] },
    Apart { stamp: Stamp, key: SmallBytes, value: Value },
    SmallHash { stamp: Stamp, key: SmallBytes, hash: Hash },
}

const _: () = assert!(size_of::<Entry>() == 40);

/// Atomic so that a read can stamp an entry without copying a chunk that a snapshot shares.
struct Stamp(AtomicU32);

impl Clone for Stamp {
    fn clone(&self) -> Self {
        Self(self.0.load(Ordering::Relaxed).into())
    }
}

impl Default for Entry {
    fn default() -> Self {
        Self(Repr::Packed { stamp: Stamp(0.into()), key_len: 0, value_len: 0, bytes: [0; PACKED] })
    }
}

impl Entry {
    pub fn new(key: &[u8], value: Value) -> Self {
        let (stamp, key) = (Stamp(0.into()), SmallBytes::new(key));
        Self(match value {
            Value::Hash(hash) if hash.heap_size() <= LARGEST_SMALL_HASH => {
                Repr::SmallHash { stamp, key, hash: Arc::unwrap_or_clone(hash) }
            }
            value => Repr::Apart { stamp, key, value },
        })
    }

    #[inline]
    pub fn string(key: &[u8], value: Element) -> Self {
        let digits;
        let (payload, value_len) = match value {
            Element::Bytes(bytes) => (bytes, bytes.len() as u8),
            Element::Int(number) => {
                digits = number.to_ne_bytes();
                (&digits[..], INTEGER)
            }
        };
        if key.len() + payload.len() > PACKED {
            return Self::new(key, Str::new(value).into());
        }
        let mut bytes = [0; PACKED];
        bytes[..key.len()].copy_from_slice(key);
        bytes[key.len()..][..payload.len()].copy_from_slice(payload);
        Self(Repr::Packed { stamp: Stamp(0.into()), key_len: key.len() as u8, value_len, bytes })
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        match &self.0 {
            Repr::Packed { key_len, bytes, .. } => &bytes[..usize::from(*key_len)],
            Repr::Apart { key, .. } | Repr::SmallHash { key, .. } => key,
        }
    }

    #[inline]
    pub fn value(&self) -> ValueRef<'_> {
        match &self.0 {
            Repr::Apart { value, .. } => value.as_ref(),
            Repr::SmallHash { hash, .. } => ValueRef::Hash(hash),
            Repr::Packed { key_len, value_len, bytes, .. } => {
                ValueRef::String(packed_value(&bytes[usize::from(*key_len)..], *value_len).into())
            }
        }
    }

    /// The value on its own. Anything large is shared, not copied.
    pub fn to_value(&self) -> Value {
        match &self.0 {
            Repr::Apart { value, .. } => value.clone(),
            Repr::SmallHash { hash, .. } => hash.clone().into(),
            Repr::Packed { key_len, value_len, bytes, .. } => {
                Str::new(packed_value(&bytes[usize::from(*key_len)..], *value_len)).into()
            }
        }
    }

    pub(super) fn is_shared(&self) -> bool {
        matches!(&self.0, Repr::Apart { value, .. } if value.is_shared())
    }

    /// The same value under another key.
    pub fn renamed(&self, key: &[u8]) -> Self {
        let entry = match (&self.0, self.value()) {
            (Repr::Packed { .. }, ValueRef::String(StrRef::Whole { element, .. })) => {
                Self::string(key, element)
            }
            _ => Self::new(key, self.to_value()),
        };
        entry.set_stamp(self.stamp());
        entry
    }

    /// The value if it is a `T`, and not a string packed with its key.
    #[inline]
    pub(super) fn stored<T: Stored>(&self) -> Option<&T> {
        match &self.0 {
            Repr::Apart { value, .. } => T::within(value),
            Repr::SmallHash { hash, .. } => (hash as &dyn Any).downcast_ref(),
            Repr::Packed { .. } => None,
        }
    }

    /// As [`Self::stored`], to edit. [`Self::share_if_large`] must follow.
    #[inline]
    pub(super) fn stored_mut<T: Stored>(&mut self) -> Option<&mut T> {
        match &mut self.0 {
            Repr::Apart { value, .. } => T::within_mut(value),
            Repr::SmallHash { hash, .. } => (hash as &mut dyn Any).downcast_mut(),
            Repr::Packed { .. } => None,
        }
    }

    /// Move a packed string apart from its key.
    #[inline]
    pub(super) fn unpack(&mut self) {
        if let Repr::Packed { .. } = self.0 {
            let unpacked = Self::new(self.key(), self.to_value());
            unpacked.set_stamp(self.stamp());
            *self = unpacked;
        }
    }

    /// Whether a `T` can lie in an entry, and so outgrow it.
    #[inline]
    pub(super) fn can_embed<T: Stored>() -> bool {
        T::KIND == Kind::Hash
    }

    /// Put a hash that has outgrown its entry behind a reference count.
    #[inline]
    pub(super) fn share_if_large(&mut self) {
        if let Repr::SmallHash { stamp, key, hash } = &mut self.0
            && hash.heap_size() > LARGEST_SMALL_HASH
        {
            let (key, value) = (std::mem::take(key), std::mem::take(hash).into());
            self.0 = Repr::Apart { stamp: stamp.clone(), key, value };
        }
    }

    /// See [`Type::element_deadline`].
    #[inline]
    pub fn element_deadline(&self) -> Option<i64> {
        match &self.0 {
            Repr::Packed { .. } | Repr::Apart { value: Value::String(_), .. } => None,
            Repr::Apart { value, .. } => value.as_ref().element_deadline(),
            Repr::SmallHash { hash, .. } => hash.element_deadline(),
        }
    }

    /// When or how often the key was used, as the [`AccessPolicy`](super::AccessPolicy) keeps it.
    #[inline]
    pub fn stamp(&self) -> u32 {
        self.stamp_cell().load(Ordering::Relaxed)
    }

    #[inline]
    pub fn set_stamp(&self, stamp: u32) {
        self.stamp_cell().store(stamp, Ordering::Relaxed);
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        match &self.0 {
            Repr::Packed { .. } => 0,
            Repr::Apart { key, value, .. } => key.heap_size() + value.heap_size(),
            Repr::SmallHash { key, hash, .. } => key.heap_size() + hash.heap_size(),
        }
    }

    #[inline(always)]
    pub(super) fn weight(&self) -> Weight {
        let (bytes, len) = match &self.0 {
            Repr::Packed { key_len, value_len, bytes, .. } => {
                (0, packed_value(&bytes[usize::from(*key_len)..], *value_len).text_len())
            }
            Repr::Apart { key, value: Value::String(string), .. } => {
                (key.heap_size() + string.heap_size(), string.len())
            }
            _ => return self.weight_by_dispatch(),
        };
        Weight { bytes, bin: Bin::of(Kind::String, len), element_deadline: None }
    }

    fn weight_by_dispatch(&self) -> Weight {
        let (bytes, value) = (self.heap_size(), self.value());
        let bin = Bin::of(value.kind(), value.len());
        Weight { bytes, bin, element_deadline: self.element_deadline() }
    }

    /// As [`Self::weight`], but faster if the value is a `T`.
    #[inline(always)]
    pub(super) fn weight_as<T: Stored>(&self) -> Weight {
        if let Repr::Apart { key, value, .. } = &self.0
            && let Some(held) = T::within(value)
        {
            let bytes = key.heap_size() + T::HOLDER_SIZE + held.heap_size();
            debug_assert_eq!(bytes, self.heap_size());
            let bin = Bin::of(T::KIND, held.len());
            return Weight { bytes, bin, element_deadline: held.element_deadline() };
        }
        if let Repr::SmallHash { key, hash, .. } = &self.0
            && Self::can_embed::<T>()
        {
            let (bytes, bin) = (key.heap_size() + hash.heap_size(), Bin::of(T::KIND, hash.len()));
            return Weight { bytes, bin, element_deadline: hash.element_deadline() };
        }
        self.weight()
    }

    #[inline]
    fn stamp_cell(&self) -> &AtomicU32 {
        let (Repr::Packed { stamp, .. }
        | Repr::Apart { stamp, .. }
        | Repr::SmallHash { stamp, .. }) = &self.0;
        &stamp.0
    }
}

#[inline]
fn packed_value(payload: &[u8], len: u8) -> Element<'_> {
    match payload.first_chunk() {
        Some(digits) if len == INTEGER => Element::Int(i64::from_ne_bytes(*digits)),
        _ => Element::Bytes(&payload[..usize::from(len)]),
    }
}
