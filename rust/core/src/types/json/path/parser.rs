//! From a path's text to its selectors. One character decides each choice, so the time is linear.
//!
//! ```text
//! path      "$" steps
//! steps     [name | "*"] {"." (name | "*" | bracket) | ".." (name | "*" | bracket) | bracket}
//! bracket   "[" (slice | integer {"," integer} | string {"," string} | "*" | "?" filter) "]"
//! slice     [integer] ":" [integer] [":" [positive]]
//! filter    test {("&&" | "||") test}
//! test      "(" filter ")" | term [("==" | "!=" | "<" | "<=" | ">" | ">=" | "=~") term]
//! term      ("@" | "$") steps | number | string | "true" | "false" | "null"
//! ```
//!
//! Spaces may stand between any two of these. A legacy path is one without its `$` or `$.`.

use smallvec::{SmallVec, smallvec};

use super::filter::{Comparison, Filter, Literal, Term, Test};
use super::{Path, Selector, Selectors};
use crate::structures::SmallBytes;
use crate::types::json::{Number, deeper, text};
use crate::{Error, Result, room};

pub const MALFORMED: &str = "Error occurred at position";
const LONGEST: usize = 1 << 20;
const TOO_LONG: Error = Error::new("ERR the path is longer than 1 MB");
/// Of filters and parentheses.
const DEEPEST: usize = 64;
const TOO_DEEP: Error = Error::new("ERR the path nests more than 64 filters or parentheses");
const COMPARISONS: [(&str, Comparison); 7] = [
    (">=", Comparison::AtLeast),
    (">", Comparison::Above),
    ("<=", Comparison::AtMost),
    ("<", Comparison::Below),
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("=~", Comparison::Matches),
];

pub fn parse(path: &[u8]) -> Result<Selectors> {
    if Path::is_root(path) {
        return Ok(Selectors::new());
    }
    if path.len() > LONGEST {
        return Err(TOO_LONG);
    }
    room::fits(path.len() * room::ITEM)?;
    let mut parser = Parser { path: text(path)?.as_bytes(), at: 0, depth: 0 };
    let mut selectors = Selectors::new();
    if !Path::is_legacy(path) {
        parser.at = 1;
    } else if !path.starts_with(b".") {
        selectors.push(parser.child()?);
    }
    parser.steps(&mut selectors)?;
    if parser.peek().is_none() { Ok(selectors) } else { Err(parser.expected("'.' or '['")) }
}

struct Parser<'a> {
    path: &'a [u8],
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn steps(&mut self, selectors: &mut Selectors) -> Result<()> {
        loop {
            if self.eat("..") {
                selectors.push(Selector::Descent);
            } else if !self.eat(".") && self.peek() != Some(b'[') {
                return Ok(());
            }
            selectors.push(self.child()?);
        }
    }

    fn child(&mut self) -> Result<Selector> {
        if !self.eat("[") {
            return self.bare_child().ok_or_else(|| self.expected("a name, '*' or '['"));
        }
        let selector = self.bracketed()?;
        self.require("]").map(|()| selector)
    }

    fn bare_child(&mut self) -> Option<Selector> {
        if self.eat("*") {
            return Some(Selector::Children);
        }
        let name = self.take_while(|byte| {
            byte.is_ascii_alphanumeric()
                || matches!(
                    byte,
                    b'-' | b'_' | b'`' | b'~' | b'+' | b'#' | b'%' | b'$' | b'^' | b'/' | b':'
                )
        });
        (!name.is_empty()).then(|| Selector::Names(smallvec![SmallBytes::new(name)]))
    }

    fn bracketed(&mut self) -> Result<Selector> {
        if self.eat("*") {
            return Ok(Selector::Children);
        }
        if self.eat("?") {
            return self.filter().map(|filter| Selector::Filter(Box::new(filter)));
        }
        if let Some(b'\'' | b'"') = self.peek() {
            let mut names = smallvec![self.string()?.0];
            while self.eat(",") {
                SmallVec::push(&mut names, self.string()?.0);
            }
            return Ok(Selector::Names(names));
        }
        let first = self.integer();
        if self.eat(":") {
            return self.slice(first.unwrap_or(0));
        }
        let missing = "an index, a slice, a quoted name, '*' or '?'";
        let mut indexes: SmallVec<_> = smallvec![first.ok_or_else(|| self.expected(missing))?];
        while self.eat(",") {
            indexes.push(self.integer().ok_or_else(|| self.expected("an index"))?);
        }
        Ok(Selector::Indexes(indexes))
    }

    fn slice(&mut self, start: i64) -> Result<Selector> {
        let end = self.integer().unwrap_or(i64::MAX);
        let step = match self.eat(":").then(|| self.peek()).flatten() {
            Some(b'0' | b'-') => return Err(self.expected("a positive step")),
            Some(_) => self.integer().unwrap_or(1),
            None => 1,
        };
        Ok(Selector::Slice { start, end, step: step.try_into().unwrap_or(usize::MAX) })
    }

    fn filter(&mut self) -> Result<Filter> {
        if self.depth == DEEPEST {
            return Err(TOO_DEEP);
        }
        self.depth += 1;
        let (mut alternatives, mut tests) = (Vec::new(), Vec::new());
        loop {
            tests.push(deeper(|| self.test())?);
            if !self.eat("&&") {
                alternatives.push(std::mem::take(&mut tests));
                if !self.eat("||") {
                    self.depth -= 1;
                    return Ok(Filter(alternatives));
                }
            }
        }
    }

    fn test(&mut self) -> Result<Test> {
        if self.eat("(") {
            let group = self.filter()?;
            return self.require(")").map(|()| Test::Group(group));
        }
        let left = self.term()?;
        Ok(match COMPARISONS.into_iter().find(|(sign, _)| self.eat(sign)) {
            Some((_, comparison)) => Test::Compare(left, comparison, self.term()?),
            None => Test::Exists(left),
        })
    }

    fn term(&mut self) -> Result<Term> {
        let literal = match self.peek() {
            Some(anchor @ (b'@' | b'$')) => {
                self.at += 1;
                let mut selectors = self.bare_child().into_iter().collect();
                self.steps(&mut selectors)?;
                return Ok(Term::Query { is_relative: anchor == b'@', selectors });
            }
            Some(b'\'' | b'"') => {
                let (text, is_plain) = self.string()?;
                Literal::String { text, is_plain, pattern: Default::default() }
            }
            _ if self.eat("true") => Literal::Bool(true),
            _ if self.eat("false") => Literal::Bool(false),
            _ if self.eat("null") => Literal::Null,
            _ => {
                Literal::Number(self.number().ok_or_else(|| self.expected("'@', '$' or a value"))?)
            }
        };
        Ok(Term::Literal(literal))
    }

    /// A string, and whether it is free of quotes and backslashes. Redis drops the spaces at its start.
    fn string(&mut self) -> Result<(SmallBytes, bool)> {
        let Some(quote @ (b'\'' | b'"')) = self.peek() else {
            return Err(self.expected("a quoted name"));
        };
        self.at += 1;
        self.peek();
        let mut string = SmallVec::<[u8; 64]>::new();
        loop {
            string.extend_from_slice(self.take_while(|byte| byte != quote && byte != b'\\'));
            match self.path[self.at..] {
                [b'\\', escaped, ..] if escaped == quote || escaped == b'\\' => {
                    string.push(escaped)
                }
                [b'\\', ..] => return Err(self.expected("a quote or a backslash to be escaped")),
                [] => return Err(self.expected("a closing quote")),
                _ => break,
            }
            self.at += 2;
        }
        self.at += 1;
        let is_plain = !string.iter().any(|byte| matches!(byte, b'\'' | b'"' | b'\\'));
        Ok((SmallBytes::new(&string), is_plain))
    }

    /// One that is out of range counts as the nearest that is not.
    fn integer(&mut self) -> Option<i64> {
        let digits = self.digits()?;
        Some(digits.parse().unwrap_or(if digits.starts_with('-') { i64::MIN } else { i64::MAX }))
    }

    fn number(&mut self) -> Option<Number> {
        let start = self.digits().map(|digits| self.at - digits.len())?;
        if let [b'.', b'0'..=b'9', ..] = self.path[self.at..] {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        let digits = str::from_utf8(&self.path[start..self.at]).ok()?;
        digits.parse().map(Number::Int).or_else(|_| digits.parse().map(Number::Float)).ok()
    }

    /// The sign and the digits of an integer, which has no leading zero.
    fn digits(&mut self) -> Option<&'a str> {
        self.peek();
        let (path, start) = (self.path, self.at);
        let sign = usize::from(path[start..].starts_with(b"-"));
        let count = match path[start + sign..] {
            [b'0', ..] => 1,
            [b'1'..=b'9', ref rest @ ..] => {
                1 + rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
            }
            _ => return None,
        };
        self.at += sign + count;
        str::from_utf8(&path[start..self.at]).ok()
    }

    /// The next byte, after any spaces.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        self.take_while(|byte| byte == b' ');
        self.path.get(self.at).copied()
    }

    #[inline(always)]
    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        let is_next = self.path[self.at..].starts_with(token.as_bytes());
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    #[inline]
    fn require(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    #[inline]
    fn take_while(&mut self, is_taken: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.path[self.at..];
        let count = rest.iter().take_while(|&&byte| is_taken(byte)).count();
        self.at += count;
        &rest[..count]
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        format!("{MALFORMED} {}, expected {what}", self.at).into()
    }
}
