//! Who listens to effects, and each listener's share of a stretch of them.

use std::ops::{BitOr, BitOrAssign, Range, Sub};

/// A set of listeners.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Audience(u8);

impl Audience {
    pub const NONE: Self = Self(0);
    pub const LOG: Self = Self(1);
    pub const REPLICAS: Self = Self(2);
    /// A copy that is to take this keyspace's place, so that no script may keep a write from it.
    pub const MIRROR: Self = Self(4);
    pub const ALL: Self = Self(7);

    #[inline]
    pub fn includes(self, others: Self) -> bool {
        others - self == Self::NONE
    }

    /// These, or nobody.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl BitOr for Audience {
    type Output = Self;

    #[inline]
    fn bitor(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }
}

impl BitOrAssign for Audience {
    #[inline]
    fn bitor_assign(&mut self, others: Self) {
        self.0 |= others.0;
    }
}

impl Sub for Audience {
    type Output = Self;

    #[inline]
    fn sub(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }
}

/// Bytes of a stream that only some listeners get.
pub(super) struct Restriction {
    pub(super) bytes: Range<usize>,
    pub(super) audience: Audience,
}

/// Whole units of effects.
pub struct Units {
    bytes: Vec<u8>,
    /// In order, and none overlaps another.
    restrictions: Vec<Restriction>,
}

impl Units {
    #[inline]
    pub(super) fn new(bytes: Vec<u8>, restrictions: Vec<Restriction>) -> Self {
        Self { bytes, restrictions }
    }

    /// The bytes, if they are the same for every listener.
    #[inline]
    pub fn shared(&self) -> Option<&[u8]> {
        self.restrictions.is_empty().then_some(&self.bytes)
    }

    pub fn pieces_for(&self, listener: Audience) -> impl Iterator<Item = &[u8]> {
        kept(&self.restrictions, self.bytes.len(), listener).map(|piece| &self.bytes[piece])
    }

    /// One listener's bytes, in the same buffer.
    #[inline]
    pub fn into_bytes_for(mut self, listener: Audience) -> Vec<u8> {
        if !self.restrictions.is_empty() {
            let mut len = 0;
            for piece in kept(&self.restrictions, self.bytes.len(), listener) {
                self.bytes.copy_within(piece.clone(), len);
                len += piece.len();
            }
            self.bytes.truncate(len);
        }
        self.bytes
    }
}

/// What lies between the parts of `0..len` that a listener does not get.
fn kept(
    restrictions: &[Restriction],
    len: usize,
    listener: Audience,
) -> impl Iterator<Item = Range<usize>> {
    let gaps = restrictions.iter().filter(move |each| !each.audience.includes(listener));
    let gaps = gaps.map(|each| each.bytes.clone()).chain(std::iter::once(len..len));
    gaps.scan(0, |start, gap| Some(std::mem::replace(start, gap.end)..gap.start))
}
