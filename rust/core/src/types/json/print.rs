//! From values to JSON text.

use super::deeper;
use super::number::{Cell, Number, first};
use super::packing::{POWERS_OF_TEN, Packing};
use super::value::{Array, JsonRef};
use crate::{Error, Result, room};

/// A style is repeated for every value, so a short request could otherwise ask for any amount.
const MOST_WHITE_SPACE: usize = 512 << 20;
const TOO_MUCH_WHITE_SPACE: Error =
    Error::new("ERR INDENT, NEWLINE and SPACE would add more than 512 MB to the reply");
const LONGEST_NUMBER: usize = 32;
/// No more digits are needed to tell any two 16-bit floats apart.
const HALF_DIGITS: i32 = 5;

/// The white space of JSON.GET's options.
#[derive(Debug, Clone, Copy)]
pub struct Style<'a> {
    pub indent: &'a [u8],
    pub newline: &'a [u8],
    pub space: &'a [u8],
}

pub struct Printer<'a> {
    text: Vec<u8>,
    style: Option<Style<'a>>,
    depth: usize,
    white_space: usize,
}

impl<'a> Printer<'a> {
    #[inline]
    pub fn new(style: Option<Style<'a>>) -> Self {
        Self { text: Vec::with_capacity(512), style, depth: 0, white_space: 0 }
    }

    /// The text of whatever `print` prints. The next call reuses its memory.
    #[inline]
    pub fn text(&mut self, print: impl FnOnce(&mut Self) -> Result<()>) -> Result<&[u8]> {
        self.text.clear();
        self.depth = 0;
        print(self).map(|()| &self.text[..])
    }

    #[inline]
    pub fn value(&mut self, value: JsonRef) -> Result<()> {
        match value {
            JsonRef::Null => self.put(b"null"),
            JsonRef::Bool(true) => self.put(b"true"),
            JsonRef::Bool(false) => self.put(b"false"),
            JsonRef::String(string) => self.string(string),
            JsonRef::Number(number, _) => {
                room::reserve(&mut self.text, LONGEST_NUMBER).map(|()| self.number(number))
            }
            _ => self.container(value),
        }
    }

    #[inline]
    pub fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        print: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.list(*b"[]", items, print)
    }

    #[inline]
    pub fn object<'n, T>(
        &mut self,
        members: impl IntoIterator<Item = (&'n [u8], T)>,
        mut print: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.list(*b"{}", members, |printer, (name, item)| {
            printer.string(name)?;
            printer.put(b":")?;
            printer.style.map_or(Ok(()), |style| printer.pad(style.space, 1))?;
            print(printer, item)
        })
    }

    fn container(&mut self, value: JsonRef) -> Result<()> {
        match value {
            JsonRef::Object(object) => deeper(|| self.object(object.iter(), Self::value)),
            JsonRef::Array(array) => match array.cell() {
                Some(cell) => self.uniform_array(array, cell),
                None => deeper(|| self.array(array.iter(), Self::value)),
            },
            _ => self.value(value),
        }
    }

    #[inline]
    fn list<T>(
        &mut self,
        [opening, closing]: [u8; 2],
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let mut before = opening;
        self.depth += 1;
        for item in items {
            self.put(&[std::mem::replace(&mut before, b',')])?;
            self.new_line()?;
            print(self, item)?;
        }
        self.depth -= 1;
        if before == opening { self.put(&[opening]) } else { self.new_line() }?;
        self.put(&[closing])
    }

    /// An element is printed with only the digits that its array's type can tell apart.
    fn uniform_array(&mut self, array: Array, cell: Cell) -> Result<()> {
        if cell == Cell::F64 && self.style.is_none() && !array.is_empty() {
            return self.vector(array);
        }
        let numbers = array.runs().flat_map(|(packing, run)| packing.read_all(run));
        self.array(numbers, |printer, number| {
            room::reserve(&mut printer.text, LONGEST_NUMBER)?;
            match (cell, number) {
                (Cell::F32, Number::Float(float)) => printer.float(float as f32),
                (Cell::F16 | Cell::BF16, Number::Float(float)) => {
                    printer.float(shortest(float, cell))
                }
                (_, number) => printer.number(number),
            }
            Ok(())
        })
    }

    /// The same for doubles with no white space, which is what clients read in bulk.
    fn vector(&mut self, array: Array) -> Result<()> {
        let start = self.text.len();
        for (packing, run) in array.runs() {
            let elements = run.chunks_exact(packing.width());
            room::reserve(&mut self.text, elements.len() * LONGEST_NUMBER)?;
            for bytes in elements {
                self.text.push(b',');
                match packing {
                    Packing::Decimal(places)
                        if self.decimal(i32::from_le_bytes(first(bytes)), places.into()) => {}
                    _ => self.float(packing.read(bytes).as_f64()),
                }
            }
        }
        self.text[start] = b'[';
        self.put(b"]")
    }

    #[inline]
    fn number(&mut self, number: Number) {
        let mut digits = itoa::Buffer::new();
        match number {
            Number::Int(integer) => self.text.extend_from_slice(digits.format(integer).as_bytes()),
            Number::Big(integer) => self.text.extend_from_slice(digits.format(integer).as_bytes()),
            Number::Float(float) => self.float(float),
        }
    }

    /// The fewest digits that read back as this float. Redis gives a positive exponent no sign.
    #[inline(always)]
    fn float(&mut self, float: impl zmij::Float + Into<f64>) {
        let mut buffer = zmij::Buffer::new();
        let digits = buffer.format_finite(float).as_bytes();
        if float.into().abs() < 1e9 {
            self.text.extend_from_slice(digits);
        } else {
            self.text.extend(digits.iter().filter(|&&byte| byte != b'+'));
        }
    }

    /// A short cut for a decimal that is stored as its digits. It declines zeros, and whatever is small
    /// enough to be given an exponent.
    #[inline]
    fn decimal(&mut self, digits: i32, mut places: usize) -> bool {
        if digits == i32::MIN || f64::from(digits.abs()) * 1e4 < POWERS_OF_TEN[places] {
            return false;
        }
        let mut rest = digits.unsigned_abs();
        while places > 0 && rest.is_multiple_of(10) {
            (rest, places) = (rest / 10, places - 1);
        }
        let mut bytes = [b'0'; 16];
        let point = bytes.len() - 1 - places.max(1);
        let mut start = if places == 0 { point + 1 } else { bytes.len() };
        while rest > 0 || start >= point {
            start -= 1;
            if start != point {
                (bytes[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
            }
        }
        bytes[point] = b'.';
        bytes[start - 1] = b'-';
        self.text.extend_from_slice(&bytes[start - usize::from(digits < 0)..]);
        true
    }

    #[inline]
    fn string(&mut self, mut string: &[u8]) -> Result<()> {
        room::reserve(&mut self.text, string.len() + 2)?;
        self.text.push(b'"');
        while let Some(at) = find_escape(string) {
            self.put(&string[..at])?;
            self.escape(string[at])?;
            string = &string[at + 1..];
        }
        self.put(string)?;
        self.put(b"\"")
    }

    fn escape(&mut self, byte: u8) -> Result<()> {
        let digit = |value: u8| b"0123456789abcdef"[usize::from(value)];
        let letter = match byte {
            b'"' | b'\\' => byte,
            0x08 => b'b',
            0x0C => b'f',
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            _ => return self.put(&[b'\\', b'u', b'0', b'0', digit(byte >> 4), digit(byte & 15)]),
        };
        self.put(&[b'\\', letter])
    }

    #[inline]
    fn new_line(&mut self) -> Result<()> {
        let Some(style) = self.style else { return Ok(()) };
        self.pad(style.newline, 1)?;
        self.pad(style.indent, self.depth)
    }

    fn pad(&mut self, white_space: &[u8], times: usize) -> Result<()> {
        self.white_space += white_space.len() * times;
        if self.white_space > MOST_WHITE_SPACE {
            return Err(TOO_MUCH_WHITE_SPACE);
        }
        (0..times).try_for_each(|_| self.put(white_space))
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        room::append(&mut self.text, bytes)
    }
}

#[inline]
fn find_escape(string: &[u8]) -> Option<usize> {
    let needs_escape = |&byte: &u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    // Without a branch for each byte, a block is tested at once.
    let is_plain =
        |block: &&[u8; 16]| !block.iter().fold(false, |any, byte| any | needs_escape(byte));
    let plain = 16 * string.as_chunks().0.iter().take_while(is_plain).count();
    string[plain..].iter().position(needs_escape).map(|at| plain + at)
}

/// The decimal with the fewest digits that a 16-bit type rounds to this value. Whole numbers stay.
fn shortest(float: f64, cell: Cell) -> f64 {
    if float.fract() == 0.0 {
        return float;
    }
    let leading_zeros = -1 - float.abs().log10().floor() as i32;
    let scales = (1..=HALF_DIGITS).map(|digits| 10_f64.powi(leading_zeros + digits));
    let mut decimals = scales.map(|scale| (float * scale).round() / scale);
    decimals.find(|&decimal| cell.rounded(decimal) == float).unwrap_or(float)
}
