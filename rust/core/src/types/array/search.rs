//! ARGREP: its words, and the search that they ask for.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::rc::Rc;

use memchr::memmem::Finder;
use regex::bytes::Regex;

use super::{Array, Item, Span, parse_index, pattern};
use crate::codec::glob;
use crate::codec::numbers::parse_int;
use crate::{Error, Result, room};

const MOST_PREDICATES: usize = 250;
const LONGEST_EXPRESSION: usize = 2048;
/// A glob can take time in proportion to its length for each byte of an element.
const LONGEST_GLOB: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Exact,
    Substring,
    Glob,
    Expression,
}

const KINDS: [(&str, Kind); 4] = [
    ("exact", Kind::Exact),
    ("match", Kind::Substring),
    ("glob", Kind::Glob),
    ("re", Kind::Expression),
];

/// With NOCASE, all but an expression are in lower case.
enum Predicate<'a> {
    Exact(Cow<'a, [u8]>),
    Substring(Box<Finder<'a>>),
    Glob(Cow<'a, [u8]>),
    Expression(Rc<Regex>),
}

#[derive(Default)]
pub struct Search<'a> {
    /// `None` is the last index that has an element.
    bounds: [Option<u64>; 2],
    predicates: Vec<Predicate<'a>>,
    needs_all: bool,
    ignores_case: bool,
    limit: Option<usize>,
    pub with_values: bool,
}

impl<'a> Search<'a> {
    /// Predicates and options come in any order, and of two options that disagree the last counts.
    pub fn parse(bounds: [&[u8]; 2], words: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let bounds = [parse_bound(bounds[0])?, parse_bound(bounds[1])?];
        let (mut search, mut asked) = (Self { bounds, ..Self::default() }, Vec::new());
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
            if let Some(&(_, kind)) = KINDS.iter().find(|(keyword, _)| is(keyword)) {
                let operand = words.next().ok_or(Error::SYNTAX)?;
                check_size(asked.len(), kind, operand)?;
                asked.push((kind, operand));
            } else if is("limit") {
                search.limit = Some(parse_limit(words.next().ok_or(Error::SYNTAX)?)?);
            } else if is("withvalues") {
                search.with_values = true;
            } else if is("nocase") {
                search.ignores_case = true;
            } else if is("and") || is("or") {
                search.needs_all = is("and");
            } else {
                return Err(Error::SYNTAX);
            }
        }
        if asked.is_empty() {
            return Err(Error::SYNTAX);
        }
        let expressions = asked.iter().filter(|(kind, _)| *kind == Kind::Expression).count();
        for (kind, operand) in asked {
            let predicate = Predicate::new(kind, operand, search.ignores_case, expressions)?;
            search.predicates.push(predicate);
        }
        Ok(search)
    }

    /// Visit the elements that match, and count them.
    pub fn run(&self, array: &Array, mut visit: impl FnMut(u64, Item)) -> Result<usize> {
        let [start, end] = self.bounds.map(|bound| bound.unwrap_or_else(|| array.end() - 1));
        let is_plain = |predicate: &Predicate| !matches!(predicate, Predicate::Expression(_));
        let lowers = self.ignores_case && self.predicates.iter().any(is_plain);
        let (mut found, mut lowered, mut outcome) = (0, Vec::new(), Ok(()));
        array.scan(Span::new(start, end), |index, item| {
            let matches = item.with_text(|text| {
                if lowers {
                    lowered.clear();
                    outcome = room::append(&mut lowered, text);
                    lowered.make_ascii_lowercase();
                }
                self.accepts(text, if lowers { &lowered } else { text })
            });
            if matches {
                visit(index, item);
                found += 1;
            }
            match outcome.is_err() || Some(found) == self.limit {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        outcome.and(Ok(found))
    }

    #[inline]
    fn accepts(&self, text: &[u8], folded: &[u8]) -> bool {
        let holds = |predicate: &Predicate| match predicate {
            Predicate::Exact(wanted) => **wanted == *folded,
            Predicate::Substring(finder) => finder.find(folded).is_some(),
            // Redis's globs match an empty string only if they are empty.
            Predicate::Glob(glob) if folded.is_empty() => glob.is_empty(),
            Predicate::Glob(glob) => glob::matches(glob, folded),
            Predicate::Expression(expression) => expression.is_match(text),
        };
        // One that fails settles AND, and one that holds settles OR.
        self.predicates.iter().any(|each| holds(each) != self.needs_all) != self.needs_all
    }
}

impl<'a> Predicate<'a> {
    fn new(kind: Kind, operand: &'a [u8], ignores_case: bool, expressions: usize) -> Result<Self> {
        if kind == Kind::Expression {
            return pattern::compile(operand, ignores_case, expressions).map(Self::Expression);
        }
        let folded = match ignores_case {
            true => room::fits(2 * operand.len()).map(|()| operand.to_ascii_lowercase())?.into(),
            false => Cow::Borrowed(operand),
        };
        Ok(match (kind, folded) {
            (Kind::Exact, text) => Self::Exact(text),
            (Kind::Glob, glob) => Self::Glob(glob),
            (_, Cow::Borrowed(text)) => Self::Substring(Finder::new(text).into()),
            (_, Cow::Owned(text)) => Self::Substring(Finder::new(&text).into_owned().into()),
        })
    }
}

fn parse_bound(word: &[u8]) -> Result<Option<u64>> {
    match word {
        b"-" => Ok(Some(0)),
        b"+" => Ok(None),
        _ => parse_index(word).map(Some),
    }
}

fn parse_limit(word: &[u8]) -> Result<usize> {
    match parse_int(word).ok_or(Error::NOT_INTEGER)? {
        ..=0 => Err(Error::new("ERR LIMIT must be positive")),
        limit => Ok(limit as usize),
    }
}

fn check_size(earlier_predicates: usize, kind: Kind, operand: &[u8]) -> Result<()> {
    let too_long = |what, most| format!("ERR {what} is too long, maximum is {most} bytes");
    Err(Error::from(match kind {
        _ if earlier_predicates == MOST_PREDICATES => {
            format!("ERR too many predicates, maximum is {MOST_PREDICATES}")
        }
        Kind::Expression if operand.len() > LONGEST_EXPRESSION => {
            too_long("regular expression", LONGEST_EXPRESSION)
        }
        Kind::Glob if operand.len() > LONGEST_GLOB => too_long("glob pattern", LONGEST_GLOB),
        _ => return Ok(()),
    }))
}
