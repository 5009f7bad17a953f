//! Compiling ARGREP's regular expressions, within limits on their size and depth.
//!
//! A match takes time in proportion to the text and the compiled size, and never backtracks without
//! bound. Compiling takes far longer than a short search, so each thread keeps its latest few.

use std::cell::RefCell;
use std::rc::Rc;

use regex::bytes::{Regex, RegexBuilder};

use super::dialect::{self, invalid};
use crate::{Error, Result, room};

/// The bytes that one command's expressions may compile to, in equal shares.
const BUDGET: usize = 8 << 20;
/// Every expression may compile to this many bytes, and only those that do are kept.
const SMALL: usize = 256 << 10;
const MOST_KEPT: usize = 8;
/// The compiler recurses, and a store may run on a small stack.
const DEEPEST: u32 = 64;

struct Kept {
    source: Box<[u8]>,
    ignores_case: bool,
    compiled: Rc<Regex>,
}

thread_local! {
    /// The latest used comes first.
    static KEPT: RefCell<Vec<Kept>> = const { RefCell::new(Vec::new()) };
}

/// Compile one of a command's `expressions`.
pub fn compile(source: &[u8], ignores_case: bool, expressions: usize) -> Result<Rc<Regex>> {
    KEPT.with_borrow_mut(|kept| {
        let is_it = |kept: &Kept| *kept.source == *source && kept.ignores_case == ignores_case;
        if let Some(at) = kept.iter().position(is_it) {
            kept[..=at].rotate_right(1);
            return Ok(Rc::clone(&kept[0].compiled));
        }
        let translated = dialect::translate(source, ignores_case)?;
        let Some(compiled) = build(&translated, SMALL)? else {
            return build(&translated, BUDGET / expressions)?.ok_or(TOO_LARGE);
        };
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, Kept { source: source.into(), ignores_case, compiled: compiled.clone() });
        Ok(compiled)
    })
}

const TOO_LARGE: Error = Error::new("ERR regular expression is too large once it is expanded");

/// `None` if it would take more than `size` bytes.
fn build(translated: &str, size: usize) -> Result<Option<Rc<Regex>>> {
    room::borrow(4 * size)?;
    let mut builder = RegexBuilder::new(translated);
    builder.unicode(false).nest_limit(DEEPEST).size_limit(size).dfa_size_limit(size);
    match builder.build() {
        Ok(compiled) => Ok(Some(Rc::new(compiled))),
        Err(regex::Error::CompiledTooBig(_)) => Ok(None),
        // A translation has no other fault of syntax.
        Err(_) => Err(invalid("Nested too deeply")),
    }
}
