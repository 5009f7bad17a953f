//! The hash behind DEBUG DIGEST.

use sha1::{Digest as _, Sha1};

/// A fingerprint of data, whatever its encoding. It equals the one that Redis gives, so that a
/// replica of either kind can be compared with its master.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Digest(pub [u8; 20]);

impl Digest {
    /// Redis's number for the type of every module's values.
    pub const MODULE: u32 = 5;

    /// The digest of an element that has several parts, after its first.
    pub fn starting(part: impl AsRef<[u8]>) -> Self {
        Self::default().then(part)
    }

    /// Add Redis's number for a type.
    pub fn of_type(self, number: u32) -> Self {
        self.then(number.to_be_bytes())
    }

    /// Add a part whose order does not matter.
    pub fn unordered(self, part: impl AsRef<[u8]>) -> Self {
        self.mixed_with(Sha1::digest(part).into())
    }

    /// Add a part whose order matters.
    pub fn then(self, part: impl AsRef<[u8]>) -> Self {
        self.then_joined([part])
    }

    /// As [`Self::then`], for one part that lies in several slices.
    pub fn then_joined(self, slices: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let part = slices.into_iter().fold(Sha1::new(), Sha1::chain_update).finalize();
        Self(Sha1::digest(self.mixed_with(part.into()).0).into())
    }

    pub fn marked(self, applies: bool, mark: &str) -> Self {
        if applies { self.unordered(mark) } else { self }
    }

    fn mixed_with(self, hash: [u8; 20]) -> Self {
        Self(std::array::from_fn(|at| self.0[at] ^ hash[at]))
    }
}
