//! DEBUG DIGEST of keys and of whole databases. No lookup here expires a key.

use super::{Keyspace, Table};
use crate::types::Digest;

impl Table {
    /// Add the value at `position`, and whether it has a deadline.
    pub fn digest_value(&self, position: usize, digest: Digest) -> Digest {
        let digest = self.entry(position).value().digest(digest);
        digest.marked(self.deadline(position).is_some(), "!!expire!!")
    }
}

impl Keyspace {
    pub fn digest(&self) -> Digest {
        let used = (0u32..).zip(&self.tables).filter(|(_, table)| !table.is_empty());
        used.fold(Digest::default(), |digest, (index, table)| {
            let of_key = |at| table.digest_value(at, Digest::starting(table.entry(at).key())).0;
            (0..table.len()).map(of_key).fold(digest.then(index.to_be_bytes()), Digest::unordered)
        })
    }
}
