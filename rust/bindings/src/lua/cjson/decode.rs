//! JSON as Lua values, with cjson's leniency about numbers and its wording of errors.

use std::borrow::Cow;
use std::ptr;

use super::{ARRAY_METATABLE, Setting, take_exactly_one};
use crate::lua::native::{Checked, Fault, Results};
use crate::lua::stack::{Stack, UPVALUE, until_nul};

pub fn decode(lua: &mut Stack) -> Results {
    take_exactly_one(lua)?;
    let text = &*lua.pinned_argument(1)?;
    if matches!(text, [0, _, ..] | [_, 0, ..]) {
        return Err(Fault::message("JSON parser does not support UTF-16 or UTF-32"));
    }
    let mut parser = Parser {
        text: until_nul(text),
        at: 0,
        token_start: 0,
        deepest: Setting::DecodeDepth.get(lua),
        lenient: Setting::DecodeInvalid.get(lua) != 0,
        marks_arrays: Setting::MarkArrays.get(lua) != 0,
        lua,
    };
    let first = parser.token();
    parser.value(first, 0)?;
    match parser.token() {
        Token::End => Ok(1),
        token => Err(parser.unexpected("the end", &token)),
    }
}

#[derive(PartialEq)]
enum Token<'a> {
    /// One of `{}[]:,`.
    Mark(u8),
    String(Cow<'a, [u8]>),
    Number(f64),
    Boolean(bool),
    Null,
    End,
    Invalid(&'static str),
}

struct Parser<'a, 'l> {
    lua: &'a mut Stack<'l>,
    text: &'a [u8],
    at: usize,
    /// Where the latest token starts or, in a string, where it goes wrong.
    token_start: usize,
    deepest: usize,
    /// Whether to read the numbers that C does and JSON does not.
    lenient: bool,
    marks_arrays: bool,
}

impl<'a> Parser<'a, '_> {
    fn value(&mut self, token: Token, depth: usize) -> Checked {
        match token {
            Token::String(text) => self.lua.push_string(text),
            Token::Number(number) => self.lua.push_number(number),
            Token::Boolean(value) => self.lua.push_boolean(value),
            Token::Null => self.lua.push_pointer(ptr::null_mut()),
            Token::Mark(b'{' | b'[') if depth >= self.deepest || !self.lua.descend(6) => {
                let (depth, at) = (depth + 1, self.at);
                return Err(Fault::message(format!(
                    "Found too many nested data structures ({depth}) at character {at}"
                )));
            }
            Token::Mark(b'{') => self.object(depth + 1)?,
            Token::Mark(b'[') => self.array(depth + 1)?,
            token => return Err(self.unexpected("value", &token)),
        }
        self.lua.need_memory(0)
    }

    fn object(&mut self, depth: usize) -> Checked {
        self.lua.push_table(0);
        let mut token = self.token();
        if token == Token::Mark(b'}') {
            return Ok(());
        }
        loop {
            match token {
                Token::String(key) => self.lua.push_string(key),
                token => return Err(self.unexpected("object key string", &token)),
            }
            match self.token() {
                Token::Mark(b':') => token = self.token(),
                token => return Err(self.unexpected("colon", &token)),
            }
            self.value(token, depth)?;
            self.lua.set_pair().map_err(Fault::Bare)?;
            match self.token() {
                Token::Mark(b',') => token = self.token(),
                Token::Mark(b'}') => return Ok(()),
                token => return Err(self.unexpected("comma or object end", &token)),
            }
        }
    }

    fn array(&mut self, depth: usize) -> Checked {
        self.lua.push_table(0);
        if self.marks_arrays {
            self.lua.get_item(UPVALUE, ARRAY_METATABLE);
            self.lua.set_metatable(-2);
        }
        let (mut token, mut len) = (self.token(), 0);
        if token == Token::Mark(b']') {
            return Ok(());
        }
        loop {
            self.value(token, depth)?;
            len += 1;
            self.lua.set_item(-2, len);
            match self.token() {
                Token::Mark(b',') => token = self.token(),
                Token::Mark(b']') => return Ok(()),
                token => return Err(self.unexpected("comma or array end", &token)),
            }
        }
    }

    #[cold]
    fn unexpected(&self, expected: &str, token: &Token) -> Fault {
        let found = match token {
            Token::Mark(b'{') => "T_OBJ_BEGIN",
            Token::Mark(b'}') => "T_OBJ_END",
            Token::Mark(b'[') => "T_ARR_BEGIN",
            Token::Mark(b']') => "T_ARR_END",
            Token::Mark(b':') => "T_COLON",
            Token::Mark(_) => "T_COMMA",
            Token::String(_) => "T_STRING",
            Token::Number(_) => "T_NUMBER",
            Token::Boolean(_) => "T_BOOLEAN",
            Token::Null => "T_NULL",
            Token::End => "T_END",
            Token::Invalid(reason) => reason,
        };
        let at = self.token_start + 1;
        Fault::message(format!("Expected {expected} but found {found} at character {at}"))
    }

    fn token(&mut self) -> Token<'a> {
        self.at += count(&self.text[self.at..], |byte| b" \t\r\n".contains(byte));
        self.token_start = self.at;
        let rest = &self.text[self.at..];
        let (token, len) = match rest {
            [] => (Token::End, 0),
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (Token::Mark(*mark), 1),
            [b'"', ..] => return self.string(),
            [b't', b'r', b'u', b'e', ..] => (Token::Boolean(true), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Token::Boolean(false), 5),
            [b'n', b'u', b'l', b'l', ..] => (Token::Null, 4),
            [b'-' | b'0'..=b'9', ..] if self.lenient || !is_nonstandard(rest) => self.number(rest),
            [b'-' | b'0'..=b'9', ..] => (Token::Invalid("invalid number"), 0),
            _ if self.lenient && is_nonstandard(rest) => self.number(rest),
            _ => (Token::Invalid("invalid token"), 0),
        };
        self.at += len;
        token
    }

    fn number(&mut self, text: &[u8]) -> (Token<'a>, usize) {
        let spelling = &text[..number_len(text)];
        let plain = str::from_utf8(spelling).ok().and_then(|digits| digits.parse().ok());
        // Lua reads the hexadecimal ones.
        let value = plain.or_else(|| {
            self.lua.push_string(spelling);
            let value = self.lua.number(-1);
            self.lua.pop(1);
            value
        });
        (value.map_or(Token::Invalid("invalid number"), Token::Number), spelling.len())
    }

    fn string(&mut self) -> Token<'a> {
        let mut unescaped = Vec::new();
        self.at += 1;
        let reason = loop {
            let rest = &self.text[self.at..];
            let (plain, rest) = rest.split_at(count(rest, |byte| !matches!(byte, b'"' | b'\\')));
            self.at += plain.len();
            if let [b'"', ..] = rest {
                self.at += 1;
                if unescaped.is_empty() {
                    return Token::String(plain.into());
                }
                unescaped.extend_from_slice(plain);
                return Token::String(unescaped.into());
            }
            unescaped.extend_from_slice(plain);
            match unescape(rest) {
                Ok((character, len)) => {
                    unescaped.extend(character.encode_utf8(&mut [0; 4]).bytes());
                    self.at += len;
                }
                Err(reason) => break reason,
            }
        };
        self.token_start = self.at;
        Token::Invalid(reason)
    }
}

fn count(text: &[u8], accept: impl Fn(&u8) -> bool) -> usize {
    text.iter().take_while(|byte| accept(byte)).count()
}

fn starts_with_word(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn unescape(text: &[u8]) -> Result<(char, usize), &'static str> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits
            .iter()
            .try_fold(0, |sum, &digit| Some(sum << 4 | char::from(digit).to_digit(16)? as u16))
    };
    match text {
        [] => Err("unexpected end of string"),
        [_, b'u', ..] => char::decode_utf16([0, 6].into_iter().map_while(unit))
            .next()
            .and_then(Result::ok)
            .map(|character| (character, 6 * character.len_utf16()))
            .ok_or("invalid unicode escape code"),
        _ => b"\"\\/btnfr"
            .iter()
            .position(|letter| Some(letter) == text.get(1))
            .map(|at| (b"\"\\/\x08\t\n\x0c\r"[at].into(), 2))
            .ok_or("invalid escape code"),
    }
}

/// Whether a text starts with a plus sign, a leading zero, hexadecimal, infinity or NaN.
fn is_nonstandard(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    text.starts_with(b"+")
        || matches!(unsigned, [b'0', b'x' | b'X' | b'0'..=b'9', ..])
        || starts_with_word(unsigned, "inf")
        || starts_with_word(unsigned, "nan")
}

/// How much of a text C's `strtod` would read.
fn number_len(text: &[u8]) -> usize {
    let sign = |at: usize| usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let mut end = sign(0);
    let words = ["infinity", "inf", "nan"];
    if let Some(word) = words.iter().find(|word| starts_with_word(&text[end..], word)) {
        return end + word.len();
    }
    let is_hex =
        matches!(&text[end..], [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit());
    let is_digit = if is_hex { u8::is_ascii_hexdigit } else { u8::is_ascii_digit };
    end += 2 * usize::from(is_hex);
    end += count(&text[end..], is_digit);
    if text.get(end) == Some(&b'.') {
        end += 1 + count(&text[end + 1..], is_digit);
    }
    if starts_with_word(&text[end..], if is_hex { "p" } else { "e" }) {
        let digits_start = end + 1 + sign(end + 1);
        if let digits @ 1.. = count(&text[digits_start..], u8::is_ascii_digit) {
            end = digits_start + digits;
        }
    }
    end
}
