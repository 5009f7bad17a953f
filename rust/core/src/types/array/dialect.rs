//! From Redis's regular expressions to the regex crate's.
//!
//! Redis takes POSIX extended expressions over bytes, with the extensions of the TRE library: `\d`,
//! `\w`, `\s`, `\b`, `\<`, `\>`, `\x41`, `\Q…\E`, `(?i)`, `(?:…)` and `(?#…)`. Only whether there is
//! a match counts, so greed does not. Every byte and class is written out in hexadecimal, in both
//! cases where that applies, so no text of a user's reaches the other parser.

use std::fmt::Write;

use crate::{Error, Result};

const MOST_REPEATS: usize = 255;
const NOTHING: &str = "(?:)";

pub fn invalid(cause: &str) -> Error {
    format!("ERR invalid regular expression: {cause}").into()
}

pub fn translate(source: &[u8], ignores_case: bool) -> Result<String> {
    if source.is_empty() {
        return Err(Error::new("ERR regular expression is empty"));
    }
    let flags = Flags { ignores_case, dot_stops_at_newline: false };
    let mut translator = Translator { rest: source, flags, ..Translator::default() };
    while let Some(byte) = translator.take() {
        translator.step(byte)?;
    }
    translator.finish()
}

#[derive(Default, Clone, Copy)]
struct Flags {
    ignores_case: bool,
    dot_stops_at_newline: bool,
}

struct Group {
    outer_flags: Flags,
    /// It was opened by flags such as `(?i)`, and ends with the group around it.
    is_implied: bool,
}

/// Which of the 256 bytes match.
#[derive(Clone, Copy)]
struct Class([bool; 256]);

impl Class {
    fn of(has: impl Fn(&u8) -> bool) -> Self {
        Self(std::array::from_fn(|byte| has(&(byte as u8))))
    }

    fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    fn negated_if(self, is_negated: bool) -> Self {
        Self(self.0.map(|has| has != is_negated))
    }

    fn in_both_cases(self) -> Self {
        Self::of(|byte| self.has(byte.to_ascii_lowercase()) || self.has(byte.to_ascii_uppercase()))
    }

    fn named(name: &[u8]) -> Option<Self> {
        Some(Self::of(match name {
            b"alnum" => u8::is_ascii_alphanumeric,
            b"alpha" => u8::is_ascii_alphabetic,
            b"cntrl" => u8::is_ascii_control,
            b"digit" => u8::is_ascii_digit,
            b"graph" => u8::is_ascii_graphic,
            b"lower" => u8::is_ascii_lowercase,
            b"print" => |byte: &u8| matches!(byte, b' '..=b'~'),
            b"punct" => u8::is_ascii_punctuation,
            b"space" => is_space,
            b"upper" => u8::is_ascii_uppercase,
            b"xdigit" => u8::is_ascii_hexdigit,
            _ => return None,
        }))
    }
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a [u8],
    out: String,
    flags: Flags,
    open: Vec<Group>,
    /// Whether the output ends in something that can be repeated.
    has_atom: bool,
    captures: u8,
    highest_backreference: Option<u8>,
}

impl<'a> Translator<'a> {
    fn step(&mut self, byte: u8) -> Result<()> {
        match byte {
            b'(' => return self.open_group(),
            b')' if self.open.iter().any(|group| !group.is_implied) => self.close_group(),
            b'|' => self.start_branch("|"),
            b'*' | b'+' | b'?' => return self.repeat(char::from(byte).encode_utf8(&mut [0])),
            b'{' => return self.bounds().and_then(|bounds| self.repeat(&bounds)),
            b'[' => return self.bracket().map(|class| self.class(class)),
            b'\\' => return self.escape(),
            b'.' if self.flags.dot_stops_at_newline => self.atom("."),
            b'.' => self.atom("(?s:.)"),
            b'^' => self.atom("^"),
            b'$' => self.atom("$"),
            _ => self.literal(byte),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<String> {
        if self.open.iter().any(|group| !group.is_implied) {
            return Err(invalid("Missing ')'"));
        }
        self.out.extend(self.open.iter().map(|_| ')'));
        match self.highest_backreference {
            None => Ok(self.out),
            Some(group) if group > self.captures => Err(invalid("Invalid back reference")),
            Some(_) => Err(Error::new("ERR regular expression backreferences are not supported")),
        }
    }

    fn take(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn take_if(&mut self, text: &[u8]) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, most: usize, accepts: impl Fn(&u8) -> bool) -> &'a [u8] {
        let len = self.rest.iter().take(most).take_while(|byte| accepts(byte)).count();
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        taken
    }

    /// A number of up to `most` digits, if one comes next.
    fn take_number(&mut self, most: usize, radix: u32) -> Option<usize> {
        let digits = self.take_while(most, |&byte| char::from(byte).is_digit(radix));
        let values = digits.iter().filter_map(|&byte| char::from(byte).to_digit(radix));
        values.reduce(|sum, digit| sum.saturating_mul(radix).saturating_add(digit)).map(|n| n as _)
    }

    fn atom(&mut self, text: &str) {
        self.out.push_str(text);
        self.has_atom = true;
    }

    fn start_branch(&mut self, text: &str) {
        self.out.push_str(text);
        self.has_atom = false;
    }

    fn literal(&mut self, byte: u8) {
        match self.flags.ignores_case && byte.is_ascii_alphabetic() {
            true => self.atom(&format!(r"[\x{:02x}\x{:02x}]", byte, byte ^ 0x20)),
            false => self.atom(&format!(r"\x{byte:02x}")),
        }
    }

    fn class(&mut self, class: Class) {
        let (mut ranges, mut start) = (String::new(), 0);
        for run in class.0.chunk_by(|a, b| a == b) {
            if run[0] {
                _ = write!(ranges, r"\x{start:02x}-\x{:02x}", start + run.len() - 1);
            }
            start += run.len();
        }
        self.atom(&format!("[{}]", if ranges.is_empty() { r"^\x00-\xff" } else { &ranges }));
    }

    fn repeat(&mut self, operator: &str) -> Result<()> {
        if !self.take_if(b"?") && matches!(self.rest, [b'*' | b'+', ..]) {
            return Err(invalid("Invalid use of repetition operators"));
        }
        if !self.has_atom {
            self.atom(NOTHING);
        }
        // A bare `?` after another operator would only make that lazy.
        self.out.push_str(if operator == "?" { "{0,1}" } else { operator });
        Ok(())
    }

    fn bounds(&mut self) -> Result<String> {
        let malformed = || invalid("Invalid contents of {}");
        let first = self.take_number(usize::MAX, 10);
        let (least, most) = match self.take_if(b",") {
            true => (first.or(Some(0)), self.take_number(usize::MAX, 10)),
            false => (first, first),
        };
        if most.is_some() && least > most {
            return Err(malformed());
        }
        if least.max(most) > Some(MOST_REPEATS) {
            return Err(invalid("Maximum repetition in {} larger than 255"));
        }
        match (self.take().ok_or_else(|| invalid("Missing '}'"))?, least, most) {
            (b'}', Some(least), Some(most)) => Ok(format!("{{{least},{most}}}")),
            (b'}', Some(least), None) => Ok(format!("{{{least},}}")),
            _ => Err(malformed()),
        }
    }

    fn open_group(&mut self) -> Result<()> {
        let outer_flags = self.flags;
        let is_implied = self.take_if(b"?").then(|| self.options()).transpose()?;
        self.captures = self.captures.saturating_add(is_implied.is_none().into());
        self.open.push(Group { outer_flags, is_implied: is_implied == Some(true) });
        self.start_branch("(?:");
        Ok(())
    }

    /// Read what follows `(?`, and say whether a parenthesis closed it.
    fn options(&mut self) -> Result<bool> {
        let mut is_on = true;
        loop {
            match self.take() {
                Some(b'i') => self.flags.ignores_case = is_on,
                Some(b'n') => self.flags.dot_stops_at_newline = is_on,
                Some(b'r' | b'U') => {}
                Some(b'-') => is_on = false,
                Some(b'#') => _ = self.take_while(usize::MAX, |&byte| byte != b')'),
                Some(b':') => return Ok(false),
                Some(b')') => return Ok(true),
                _ => return Err(invalid("Invalid regexp")),
            }
        }
    }

    fn close_group(&mut self) {
        while let Some(group) = self.open.pop() {
            self.flags = group.outer_flags;
            self.atom(")");
            if !group.is_implied {
                return;
            }
        }
    }

    fn escape(&mut self) -> Result<()> {
        let letter = self.take().ok_or_else(|| invalid("Trailing backslash"))?;
        let class = |has: fn(&u8) -> bool| Class::of(has).negated_if(letter.is_ascii_uppercase());
        match letter {
            b'd' | b'D' => self.class(class(u8::is_ascii_digit)),
            b's' | b'S' => self.class(class(is_space)),
            b'w' | b'W' => self.class(class(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')),
            // TRE sees a boundary at each end of the text, whatever is beside it.
            b'b' => self.atom(r"(?:\b|^|$)"),
            b'B' => self.atom(r"\B"),
            b'<' => self.atom(r"\<"),
            b'>' => self.atom(r"\>"),
            b'a' => self.literal(0x07),
            b'e' => self.literal(0x1b),
            b'f' => self.literal(0x0c),
            b'n' => self.literal(b'\n'),
            b'r' => self.literal(b'\r'),
            b't' => self.literal(b'\t'),
            b'x' => self.hexadecimal()?,
            b'Q' => {
                while !self.take_if(br"\E")
                    && let Some(byte) = self.take()
                {
                    self.literal(byte);
                }
                self.has_atom = false;
            }
            b'0'..=b'9' => {
                self.highest_backreference = self.highest_backreference.max(Some(letter - b'0'));
                self.atom(NOTHING);
            }
            _ => self.literal(letter),
        }
        Ok(())
    }

    fn hexadecimal(&mut self) -> Result<()> {
        let is_braced = self.take_if(b"{");
        let value = self.take_number(if is_braced { 8 } else { 2 }, 16).unwrap_or(0);
        if is_braced && !self.take_if(b"}") {
            return Err(invalid("Missing '}'"));
        }
        match u8::try_from(value) {
            Ok(byte) => self.literal(byte),
            Err(_) => self.class(Class([false; 256])),
        }
        Ok(())
    }

    /// In brackets, a backslash is itself, and so are a leading `]` and a `-` at either end.
    fn bracket(&mut self) -> Result<Class> {
        let is_negated = self.take_if(b"^");
        let mut class = self.bracket_member(true)?;
        while !self.take_if(b"]") {
            let member = self.bracket_member(false)?;
            class = Class::of(|&byte| class.has(byte) || member.has(byte));
        }
        let class = if self.flags.ignores_case { class.in_both_cases() } else { class };
        Ok(class.negated_if(is_negated))
    }

    fn bracket_member(&mut self, is_first: bool) -> Result<Class> {
        let bad_range = || invalid("Invalid character range");
        let (low, high, rest) = match self.rest {
            [] => return Err(invalid("Missing ']'")),
            [low, b'-', high, rest @ ..] if *high != b']' => (low, high, rest),
            [b'[', b'.' | b'=', ..] => return Err(invalid("Unknown collating element")),
            [b'[', b':', rest @ ..] => {
                self.rest = rest;
                let class = Class::named(self.take_while(usize::MAX, |&byte| byte != b':'));
                let class = class.filter(|_| self.take_if(b":"));
                self.take();
                return class.ok_or_else(|| invalid("Unknown character class name"));
            }
            [b'-', next, ..] if *next != b']' && !is_first => return Err(bad_range()),
            [only, rest @ ..] => (only, only, rest),
        };
        self.rest = rest;
        (low <= high).then(|| Class::of(|byte| (low..=high).contains(&byte))).ok_or_else(bad_range)
    }
}
