//! Python's arguments as the words of requests, read in place.
//!
//! Only built-in types are taken, so none of an argument's own code runs. They are encoded as
//! redis-py encodes them in UTF-8. An argument of any other type is left to redis-py.

use std::ops::Range;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyString};
use russet_core::codec::resp::Arguments;
use russet_core::room;
use smallvec::SmallVec;

const MOST_NAME_WORDS: usize = 2;

#[derive(Default)]
pub struct Words<'a> {
    words: Arguments<'a>,
    /// Which words are numbers, and where their digits are.
    numbers: SmallVec<[(usize, Range<usize>); 2]>,
}

pub type Digits = SmallVec<[u8; 64]>;

impl<'a> Words<'a> {
    /// Add a request, and give its place among the words; `None` if an argument is not taken,
    /// or there is no memory for so many.
    #[inline]
    pub fn add<'py: 'a>(
        &mut self,
        name: &'a str,
        arguments: impl IntoIterator<Item = &'a Bound<'py, PyAny>>,
        digits: &mut Digits,
    ) -> Option<Range<usize>> {
        let (first, arguments) = (self.words.len(), arguments.into_iter());
        let count = first + arguments.size_hint().0 + MOST_NAME_WORDS;
        if count > self.words.capacity() {
            // Enough for the words, their numbers and their digits to double.
            room::fits(count * room::ITEM).ok()?;
            self.words.try_reserve(count - first).ok()?;
        }
        for word in name.as_bytes().split(|&byte| byte == b' ') {
            self.words.push(Some(word).filter(|word| !word.is_empty())?);
        }
        for argument in arguments {
            let word = text_of(argument);
            if word.is_none() {
                let start = digits.len();
                spell_number(argument, digits)?;
                self.numbers.push((self.words.len(), start..digits.len()));
            }
            self.words.push(word.unwrap_or_default());
        }
        Some(first..self.words.len())
    }

    #[inline]
    pub fn finish(&mut self, digits: &'a Digits) -> &[&'a [u8]] {
        self.numbers.iter().for_each(|(place, at)| self.words[*place] = &digits[at.clone()]);
        &self.words
    }
}

/// A command's name, if it is spelt as redis-py's table of callbacks spells it.
#[inline]
pub fn plain_name<'a>(name: &'a Bound<PyAny>) -> Option<&'a str> {
    let name = name.cast_exact::<PyString>().ok()?.to_str().ok()?;
    (!name.bytes().any(|byte| byte.is_ascii_lowercase())).then_some(name)
}

/// Whether an option is one that `Redis.parse_response` acts on itself.
#[inline]
pub fn changes_parsing(options: &Bound<PyDict>) -> PyResult<bool> {
    let py = options.py();
    Ok(!options.is_empty()
        && (options.contains(intern!(py, "NEVER_DECODE"))?
            || options.contains(intern!(py, "EMPTY_RESPONSE"))?))
}

#[inline]
fn text_of<'a>(argument: &'a Bound<PyAny>) -> Option<&'a [u8]> {
    match argument.cast_exact::<PyString>() {
        Ok(text) => Some(text.to_str().ok()?.as_bytes()),
        Err(_) => Some(argument.cast::<PyBytes>().ok()?.as_bytes()),
    }
}

fn spell_number(argument: &Bound<PyAny>, out: &mut Digits) -> Option<()> {
    if argument.is_exact_instance_of::<PyInt>() {
        out.extend_from_slice(
            itoa::Buffer::new().format(argument.extract::<i64>().ok()?).as_bytes(),
        );
    } else {
        out.extend_from_slice(
            argument.cast_exact::<PyFloat>().ok()?.repr().ok()?.to_str().ok()?.as_bytes(),
        );
    }
    Some(())
}
