//! Asking the processor for what the coming commands will read.
//!
//! A look-up in a large table is a chain of cache misses: bucket, entry, value, and in a large
//! value another bucket and its member. Taking each link for many keys before the next lets their
//! misses overlap. Nothing here changes anything, so a wrong guess costs only its time.

use smallvec::SmallVec;

use super::Table;
use crate::memory::{prefetch, prefetch_bytes};

use crate::types::{Kind, Storage};

/// How many keys are worth fetching together.
pub const PREFETCH_WIDTH: usize = 16;
/// Hashing a longer word twice would cost more than a miss, and it may be no key at all.
const LONGEST_KEY: usize = 128;

type Stage<T> = SmallVec<[T; PREFETCH_WIDTH]>;

impl Table {
    /// Each request is a key, and the arguments after it, among which a member is guessed.
    pub fn prefetch<'a, W: AsRef<[u8]> + 'a>(&self, requests: impl Iterator<Item = &'a [W]>) {
        let (index, mut hashed) = (self.index(), Stage::new());
        for words in requests {
            if let Some(key) = short_word(words.first()) {
                let hash = if index.is_by_slot() {
                    index.prefetch_shard(key)
                } else {
                    index.prefetch(key)
                };
                hashed.push((hash, words));
            }
        }
        if hashed.len() < 2 {
            return;
        }
        if index.is_by_slot() {
            hashed.iter().for_each(|&(hash, _)| index.prefetch_bucket(hash));
        }
        let mut entries = Stage::new();
        for &(hash, words) in &hashed {
            if let Some(position) = index.guess(hash) {
                entries.push((self.prefetch_at(position), words));
            }
        }
        let mut values = Stage::new();
        for &(entry, words) in &entries {
            prefetch(entry.key());
            let value = entry.value();
            value.prefetch();
            if value.kind() != Kind::String {
                values.push((value, value.kind().likely_element(&words[1..])));
            }
        }
        let mut members = Stage::new();
        for &(value, member) in &values {
            match (value.storage(), short_word(member)) {
                (Storage::Packed(bytes), _) => prefetch_bytes(bytes),
                (Storage::Indexed(dict), Some(member)) => {
                    members.push((dict, dict.index().prefetch(member)));
                }
                _ => {}
            }
        }
        let mut names = Stage::new();
        for &(dict, hash) in &members {
            names.extend(
                dict.index().guess(hash).map(|at| dict.key(at)).inspect(|&at| prefetch(at)),
            );
        }
        names.iter().for_each(|&name| prefetch(&**name));
    }
}

#[inline]
fn short_word<W: AsRef<[u8]>>(word: Option<&W>) -> Option<&[u8]> {
    word.map(W::as_ref).filter(|word| word.len() <= LONGEST_KEY)
}
