//! Gorilla compression, from Pelkonen and others, "Gorilla: A Fast, Scalable, In-Memory Time Series
//! Database" (2015), with the field widths that RedisTimeSeries's files have.
//!
//! Bits fill 64-bit words from the lowest up. A chunk's first sample is kept apart. Each later one
//! is a time and then a value:
//!
//! | Part | Bits, in the order read |
//! |---|---|
//! | The same step in time as before | `0` |
//! | A change of step | one to five `1`s and a `0`, or six `1`s; then the change, in [`WIDTHS`] |
//! | The same value as before | `0` |
//! | An XOR with it that fits the last *window* | `10`, and the bits in the window |
//! | Any other XOR | `11`, 5 bits of leading zeros, 6 of the width less one, and that new window |

use super::Sample;

/// Of a signed change of step, by the number of ones before it.
const WIDTHS: [u32; 7] = [0, 5, 8, 11, 15, 32, 64];
const LONGEST_PREFIX: u32 = 6;
const LEADING_BITS: u32 = 5;
const WIDTH_BITS: u32 = 6;

/// What a stream of bits has said so far, which is all that it takes to read or write on.
#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    pub sample: Sample,
    pub step: u64,
    /// How many bits lie before it.
    pub bits: u32,
    /// The bits above and below the window, which add up to 64 at most.
    pub leading: u8,
    pub trailing: u8,
}

/// One sample's bits, as `(bits, how many)`, and the cursor after them.
pub struct Code {
    fields: [(u64, u32); 4],
    pub after: Cursor,
}

impl Cursor {
    pub fn at_first(sample: Sample) -> Self {
        Self { sample, step: 0, bits: 0, leading: 32, trailing: 32 }
    }

    #[inline]
    fn window(&self) -> u32 {
        64 - u32::from(self.leading + self.trailing)
    }

    #[inline]
    pub fn encode(&self, sample: Sample) -> Code {
        let step = sample.time.wrapping_sub(self.sample.time);
        let mut after = Self { sample, step, ..*self };
        let [prefix, change] = encode_change(step.wrapping_sub(self.step));
        let [header, window] =
            after.encode_xor(sample.value.to_bits() ^ self.sample.value.to_bits());
        after.bits += prefix.1 + change.1 + header.1 + window.1;
        Code { fields: [prefix, change, header, window], after }
    }

    /// Moves the window, if the old one is too narrow or costs more than a new one.
    #[inline]
    fn encode_xor(&mut self, xor: u64) -> [(u64, u32); 2] {
        if xor == 0 {
            return [(0, 1), (0, 0)];
        }
        let (leading, trailing) = (xor.leading_zeros().min(31) as u8, xor.trailing_zeros() as u8);
        let width = 64 - u32::from(leading + trailing);
        let fits = leading >= self.leading && trailing >= self.trailing;
        if fits && self.window() < LEADING_BITS + WIDTH_BITS + width {
            return [(0b01, 2), (xor >> self.trailing, self.window())];
        }
        (self.leading, self.trailing) = (leading, trailing);
        let header = 0b11 | u64::from(leading) << 2 | u64::from(width - 1) << (2 + LEADING_BITS);
        [(header, 2 + LEADING_BITS + WIDTH_BITS), (xor >> trailing, width)]
    }

    /// Read the next sample. Damaged bits give a wrong one, and those past the end count as zeros.
    #[inline(always)]
    pub fn advance(&mut self, words: &[u64]) {
        let mut ahead = peek(words, self.bits);
        if ahead & 1 == 0 {
            (ahead, self.bits) = (ahead >> 1, self.bits + 1);
        } else {
            let ones = ahead.trailing_ones().min(LONGEST_PREFIX);
            let (prefix, width) = ((ones + 1).min(LONGEST_PREFIX), WIDTHS[ones as usize]);
            let mut change = ahead >> prefix;
            // After any change but the widest, the value's header is in the same 64 bits.
            if width < 64 {
                ahead = change >> width;
            } else {
                change = peek(words, self.bits + prefix);
                ahead = peek(words, self.bits + prefix + width);
            }
            let change = (change << (64 - width)).cast_signed() >> (64 - width);
            self.step = self.step.wrapping_add_signed(change);
            self.bits += prefix + width;
        }
        self.sample.time = self.sample.time.wrapping_add(self.step);
        if ahead & 1 == 0 {
            self.bits += 1;
            return;
        }
        self.bits += 2;
        if ahead & 2 != 0 {
            self.leading = lowest(ahead >> 2, LEADING_BITS) as u8;
            let width = lowest(ahead >> (2 + LEADING_BITS), WIDTH_BITS) as u8 + 1;
            self.trailing = (64 - self.leading).saturating_sub(width);
            self.bits += LEADING_BITS + WIDTH_BITS;
        }
        let xor = (peek(words, self.bits) << self.trailing) & (u64::MAX >> self.leading);
        self.bits += self.window();
        self.sample.value = f64::from_bits(self.sample.value.to_bits() ^ xor);
    }
}

impl Code {
    /// Put it at bit `start` of words that reach its end, and hold only zeros from there on.
    #[inline]
    pub fn write(&self, words: &mut [u64], mut start: u32) {
        for (bits, count) in self.fields.into_iter().filter(|field| field.1 > 0) {
            let (word, shift) = (start as usize / 64, start % 64);
            words[word] |= bits << shift;
            if shift + count > 64 {
                words[word + 1] |= bits >> (64 - shift);
            }
            start += count;
        }
    }
}

#[inline]
fn encode_change(change: u64) -> [(u64, u32); 2] {
    if change == 0 {
        return [(0, 1), (0, 0)];
    }
    let signed = change.cast_signed();
    let needed = 65 - (signed ^ (signed >> 63)).leading_zeros();
    let ones = WIDTHS.partition_point(|&width| width < needed) as u32;
    let width = WIDTHS[ones as usize];
    [(lowest(u64::MAX, ones), (ones + 1).min(LONGEST_PREFIX)), (lowest(change, width), width)]
}

/// `count` is from 1 to 64.
#[inline(always)]
fn lowest(bits: u64, count: u32) -> u64 {
    bits & (u64::MAX >> (64 - count))
}

/// The 64 bits from `start` on.
#[inline(always)]
fn peek(words: &[u64], start: u32) -> u64 {
    let word = start as usize / 64;
    let (low, high) = match words.get(word..word + 2) {
        Some(pair) => (pair[0], pair[1]),
        None => (words.get(word).copied().unwrap_or(0), 0),
    };
    ((u128::from(high) << 64 | u128::from(low)) >> (start % 64)) as u64
}
