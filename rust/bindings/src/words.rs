//! Arguments that a handler hands on unread, and the reading of options from them.
//!
//! They cross as one `bytes`, in which each word follows its length. That takes one allocation,
//! where `*words` takes one for each word and one for the tuple.

use std::ops::Deref;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::resp::Arguments;

const LENGTH: usize = size_of::<usize>();

pub struct Words<'a>(Arguments<'a>);

impl Words<'_> {
    #[inline]
    pub fn pack<'py>(py: Python<'py>, words: &[&[u8]]) -> PyResult<Bound<'py, PyBytes>> {
        let size = words.iter().map(|word| LENGTH + word.len()).sum();
        PyBytes::new_with(py, size, |mut rest| {
            for word in words {
                let (packed, after) = rest.split_at_mut(LENGTH + word.len());
                packed[..LENGTH].copy_from_slice(&word.len().to_ne_bytes());
                packed[LENGTH..].copy_from_slice(word);
                rest = after;
            }
            Ok(())
        })
    }
}

impl<'a> FromPyObject<'a, '_> for Words<'a> {
    type Error = PyErr;

    #[inline]
    fn extract(packed: Borrowed<'a, '_, PyAny>) -> PyResult<Self> {
        let (mut rest, mut words) = (packed.extract::<&[u8]>()?, Arguments::new());
        while !rest.is_empty() {
            let split = rest.split_first_chunk();
            let split = split.and_then(|(len, it)| it.split_at_checked(usize::from_ne_bytes(*len)));
            let (word, after) = split.ok_or_else(|| PyValueError::new_err("not packed words"))?;
            words.push(word);
            rest = after;
        }
        Ok(Self(words))
    }
}

impl<'a> Deref for Words<'a> {
    type Target = [&'a [u8]];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A word in lower case, to be matched with the names of options. One that is too long to be such
/// a name is empty.
pub struct Keyword {
    letters: [u8; 16],
    len: usize,
}

impl Keyword {
    #[inline]
    pub fn of(word: &[u8]) -> Self {
        let mut letters = [0; 16];
        let word = if word.len() <= letters.len() { word } else { &[] };
        letters.iter_mut().zip(word).for_each(|(lower, byte)| *lower = byte.to_ascii_lowercase());
        Self { letters, len: word.len() }
    }
}

impl Deref for Keyword {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.letters[..self.len]
    }
}
