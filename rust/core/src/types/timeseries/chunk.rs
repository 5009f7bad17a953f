//! A run of samples in order of time, in one page of 64-bit words.
//!
//! The words are [Gorilla](super::gorilla) bits, or a time and a value for each sample. A chunk has
//! a *size*, the bytes that it may fill. RedisTimeSeries allocates those at once, and here the page
//! grows towards them. Sizes change as they do there, since they decide where chunks end, and so
//! which samples retention drops together.

use super::gorilla::Cursor;
use super::{Sample, Times};
use crate::structures::Page;

pub const PLAIN_SAMPLE: u32 = 16;
/// What a compressed chunk gains when a rewrite outgrows it.
const COMPRESSED_GROWTH: u32 = 32;
const FEWEST_WORDS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Compressed,
    Uncompressed,
}

impl Encoding {
    pub fn name(self) -> &'static str {
        if self == Self::Compressed { "compressed" } else { "uncompressed" }
    }
}

#[derive(Clone)]
pub struct Chunk {
    words: Page<u64>,
    first: Sample,
    /// After the last sample. An uncompressed chunk keeps only its `sample` and `bits`.
    end: Cursor,
    count: u32,
    size: u32,
}

impl Chunk {
    pub fn new(size: u32) -> Self {
        let first = Sample::default();
        Self { words: Page::default(), first, end: Cursor::at_first(first), count: 0, size }
    }

    /// Compressed words from a file, if they hold `count` samples in exactly `bits`, and whether
    /// the samples are in order.
    pub fn of_bits(words: Vec<u64>, bits: u32, first: Sample, count: u32) -> Option<(Self, bool)> {
        let (size, mut end, mut is_ordered) =
            (words.len() as u32 * 8, Cursor::at_first(first), true);
        if bits > size * 8 {
            return None;
        }
        for _ in 1..count {
            let before = end.sample.time;
            end.advance(&words);
            is_ordered &= end.sample.time > before;
            if end.bits > bits {
                return None;
            }
        }
        let mut words = up_to(words, bits);
        words.shrink_to_fit();
        (end.bits == bits)
            .then(|| (Self { words: words.into(), first, end, count, size }, is_ordered))
    }

    /// A chunk that starts at `size`, and grows to hold all the samples.
    pub fn holding(encoding: Encoding, size: u32, samples: impl Iterator<Item = Sample>) -> Self {
        Self::new(size).followed_by(encoding, samples)
    }

    /// A copy that has this sample, in place of any at its time. The bits before it are reused.
    pub fn with(&self, encoding: Encoding, sample: Sample) -> Self {
        let earlier = self.before(encoding, sample.time);
        let rest = self.samples_after(encoding, earlier.len(), earlier.end);
        let later = rest.skip_while(|it| it.time == sample.time);
        earlier.followed_by(encoding, std::iter::once(sample).chain(later))
    }

    /// A copy with only the samples before `time`.
    fn before(&self, encoding: Encoding, time: u64) -> Self {
        if self.is_empty() || time <= self.first.time {
            return Self::new(self.size);
        }
        let (mut end, mut count) = (Cursor::at_first(self.first), 1);
        if encoding == Encoding::Uncompressed {
            let pairs = self.words.as_chunks::<2>().0;
            count = pairs.partition_point(|pair| pair[0] < time) as u32;
            end.sample = Sample::of_words(&pairs[count as usize - 1]);
            end.bits = count * PLAIN_SAMPLE * 8;
        } else {
            let mut next = end;
            next.advance(&self.words);
            while count < self.count && next.sample.time < time {
                (end, count) = (next, count + 1);
                next.advance(&self.words);
            }
        }
        let words = up_to(self.words.to_vec(), end.bits).into();
        Self { words, end, count, ..*self }
    }

    fn followed_by(mut self, encoding: Encoding, samples: impl Iterator<Item = Sample>) -> Self {
        for sample in samples {
            while !self.push(encoding, sample) {
                self.size += match encoding {
                    Encoding::Compressed => COMPRESSED_GROWTH,
                    Encoding::Uncompressed => PLAIN_SAMPLE,
                };
            }
        }
        self.words.edit(Vec::shrink_to_fit);
        self
    }

    pub fn len(&self) -> usize {
        self.count as usize
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    /// Zeros, if it is empty.
    pub fn first(&self) -> Sample {
        self.first
    }

    /// Likewise.
    pub fn last(&self) -> Sample {
        self.end.sample
    }

    pub fn end(&self) -> &Cursor {
        &self.end
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn heap_size(&self) -> usize {
        self.words.heap_size()
    }

    pub fn unshare(&mut self) {
        self.words.unshare();
    }

    /// Add a sample that is later than all others, unless there is no room for it.
    #[inline]
    pub fn push(&mut self, encoding: Encoding, sample: Sample) -> bool {
        // One pattern for every NaN compresses best, and is the same on every processor.
        let sample =
            if sample.value.is_nan() { Sample { value: f64::NAN, ..sample } } else { sample };
        let start = self.end.bits;
        match encoding {
            Encoding::Compressed if self.is_empty() => self.end = Cursor::at_first(sample),
            Encoding::Compressed => {
                let code = self.end.encode(sample);
                let Some(words) = self.words_up_to(code.after.bits) else { return false };
                code.write(words, start);
                self.end = code.after;
            }
            Encoding::Uncompressed => {
                let bits = start + PLAIN_SAMPLE * 8;
                let Some([.., time, value]) = self.words_up_to(bits) else { return false };
                (*time, *value) = (sample.time, sample.value.to_bits());
                (self.end.sample, self.end.bits) = (sample, bits);
            }
        }
        if self.is_empty() {
            self.first = sample;
        }
        self.count += 1;
        true
    }

    /// The words, with zeros added to make up `bits`, if the size allows that many.
    #[inline]
    fn words_up_to(&mut self, bits: u32) -> Option<&mut [u64]> {
        if bits > self.size * 8 {
            return None;
        }
        let (needed, most) = (bits.div_ceil(64) as usize, self.size.div_ceil(8) as usize);
        if needed > self.words.len() {
            self.words.edit(|words| {
                if needed > words.capacity() {
                    let wanted = needed.next_power_of_two().max(FEWEST_WORDS).min(most);
                    words.reserve_exact(wanted - words.len());
                }
                words.resize(needed, 0);
            });
        }
        Some(&mut self.words)
    }

    pub fn samples(&self, encoding: Encoding) -> impl Iterator<Item = Sample> + '_ {
        self.samples_after(encoding, 0, self.end)
    }

    /// All but the first `skipped` samples, of which the last is at the cursor if there are any.
    fn samples_after(
        &self,
        encoding: Encoding,
        skipped: usize,
        cursor: Cursor,
    ) -> impl Iterator<Item = Sample> + '_ {
        let mut cursor = if skipped == 0 { Cursor::at_first(self.first) } else { cursor };
        (skipped..self.len()).map(move |at| match encoding {
            Encoding::Uncompressed => Sample::of_words(&self.words.as_chunks().0[at]),
            Encoding::Compressed => {
                if at > 0 {
                    cursor.advance(&self.words);
                }
                cursor.sample
            }
        })
    }

    /// Append the samples at these times. It is [`Self::samples`], in the loops that queries need.
    pub fn read(&self, encoding: Encoding, times: Times, found: &mut Vec<Sample>) {
        if encoding == Encoding::Uncompressed {
            let pairs = self.words.as_chunks::<2>().0;
            let pairs = &pairs[pairs.partition_point(|pair| pair[0] < times.first)..];
            let pairs = &pairs[..pairs.partition_point(|pair| pair[0] <= times.last)];
            return found.extend(pairs.iter().map(Sample::of_words));
        }
        let (words, mut cursor, mut left) =
            (&*self.words, Cursor::at_first(self.first), self.count);
        while left > 0 && cursor.sample.time < times.first {
            cursor.advance(words);
            left -= 1;
        }
        if self.last().time <= times.last {
            return found.extend((0..left).map(move |_| {
                let sample = cursor.sample;
                cursor.advance(words);
                sample
            }));
        }
        while cursor.sample.time <= times.last && left > 0 {
            found.push(cursor.sample);
            cursor.advance(words);
            left -= 1;
        }
    }

    /// Two chunks with half of the samples each, and next to no room.
    pub fn halves(&self, encoding: Encoding) -> [Self; 2] {
        let mut samples = self.samples(encoding);
        [self.len().div_ceil(2), self.len() / 2].map(|count| {
            let mut half = Self::holding(encoding, self.size, samples.by_ref().take(count));
            let used = half.end.bits.div_ceil(8);
            match encoding {
                Encoding::Uncompressed => half.size = used,
                Encoding::Compressed if half.size > used + 1 => half.size = (used + 9) / 8 * 8,
                Encoding::Compressed => {}
            }
            half
        })
    }
}

/// The words that hold the first `bits`, with zeros after those.
fn up_to(mut words: Vec<u64>, bits: u32) -> Vec<u64> {
    words.truncate(bits.div_ceil(64) as usize);
    if let (Some(last), used @ 1..) = (words.last_mut(), bits % 64) {
        *last &= (1 << used) - 1;
    }
    words
}

impl Sample {
    /// As an uncompressed chunk holds it.
    pub(super) fn of_words(&[time, value]: &[u64; 2]) -> Self {
        Self { time, value: f64::from_bits(value) }
    }
}
