//! All the samples of a series: a deque of [`Chunk`]s.
//!
//! There is always a chunk, and only a lone one may be empty. Times rise throughout.

use std::ops::Range;

use super::chunk::{Chunk, Encoding};
use super::{Sample, Times};
use crate::structures::PagedDeque;

/// A late write first splits a chunk that has grown to more than this many times the usual size.
const LARGEST_UNSPLIT: f64 = 1.2;

#[derive(Clone)]
pub struct Samples {
    chunks: PagedDeque<Chunk>,
    len: usize,
    /// What the chunks have allocated.
    bytes: usize,
    encoding: Encoding,
}

impl Samples {
    pub fn new(encoding: Encoding, first: Chunk) -> Self {
        let mut samples = Self { chunks: PagedDeque::default(), len: 0, bytes: 0, encoding };
        samples.push_chunk(first);
        samples
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    pub fn chunks(&self) -> &PagedDeque<Chunk> {
        &self.chunks
    }

    pub fn heap_size(&self) -> usize {
        self.chunks.heap_size() + self.bytes
    }

    /// Zeros, if there is none.
    #[inline]
    pub fn last(&self) -> Sample {
        self.chunks.back().map(Chunk::last).unwrap_or_default()
    }

    pub fn unshare(&mut self) {
        (0..self.chunks.len()).for_each(|at| self.chunks[at].unshare());
    }

    /// The chunks that may have samples at these times.
    pub fn overlapping(&self, times: Times) -> impl DoubleEndedIterator<Item = &Chunk> {
        self.chunks.range(self.positions(times))
    }

    pub fn within(&self, times: Times) -> impl Iterator<Item = Sample> + '_ {
        self.overlapping(times)
            .flat_map(|chunk| chunk.samples(self.encoding))
            .skip_while(move |sample| sample.time < times.first)
            .take_while(move |sample| sample.time <= times.last)
    }

    pub fn at(&self, time: u64) -> Option<Sample> {
        match self.last() {
            last if last.time == time && !self.is_empty() => Some(last),
            _ => self.within(Times { first: time, last: time }).next(),
        }
    }

    /// The last sample at these times that `accepts` takes.
    pub fn last_within(&self, times: Times, accepts: impl Fn(&Sample) -> bool) -> Option<Sample> {
        self.overlapping(times).rev().find_map(|chunk| {
            let early = chunk.samples(self.encoding).take_while(|it| it.time <= times.last);
            early.filter(|it| it.time >= times.first && accepts(it)).last()
        })
    }

    pub fn count(&self, times: Times) -> usize {
        let count = |chunk: &Chunk| match times.covers(chunk) {
            true => chunk.len(),
            false => chunk.samples(self.encoding).filter(|it| times.contains(it.time)).count(),
        };
        self.overlapping(times).map(count).sum()
    }

    /// Add a sample that is later than all others to the last chunk, unless that is full.
    #[inline]
    pub fn push(&mut self, sample: Sample) -> bool {
        let last = self.chunks.len() - 1;
        let chunk = &mut self.chunks[last];
        self.bytes -= chunk.heap_size();
        let has_room = chunk.push(self.encoding, sample);
        self.bytes += chunk.heap_size();
        self.len += usize::from(has_room);
        has_room
    }

    pub fn push_chunk(&mut self, chunk: Chunk) {
        self.insert_chunk(self.chunks.len(), chunk);
    }

    /// Store a sample at any time, in place of one that is there.
    pub fn put(&mut self, sample: Sample, usual_size: u32) {
        let (encoding, time) = (self.encoding, sample.time);
        let mut at = self.chunks.partition_point(|it| it.first().time <= time).saturating_sub(1);
        let chunk = &self.chunks[at];
        if f64::from(chunk.size()) > f64::from(usual_size) * LARGEST_UNSPLIT && chunk.len() > 1 {
            let [left, right] = chunk.halves(encoding);
            let goes_right = right.first().time <= time;
            self.replace_chunk(at, left);
            self.insert_chunk(at + 1, right);
            at += usize::from(goes_right);
        }
        self.replace_chunk(at, self.chunks[at].with(encoding, sample));
    }

    pub fn remove(&mut self, times: Times) {
        let mut positions = self.positions(times);
        while positions.start < positions.end {
            let chunk = &self.chunks[positions.start];
            if times.covers(chunk) && self.chunks.len() > 1 {
                self.remove_chunk(positions.start);
                positions.end -= 1;
            } else {
                let kept = chunk.samples(self.encoding).filter(|it| !times.contains(it.time));
                let rewritten = Chunk::holding(self.encoding, chunk.size(), kept);
                self.replace_chunk(positions.start, rewritten);
                positions.start += 1;
            }
        }
    }

    /// Drop the chunks that end before `time`, though never the last.
    pub fn trim(&mut self, time: u64) {
        while self.chunks.len() > 1 && self.chunks[0].last().time < time {
            self.remove_chunk(0);
        }
    }

    fn positions(&self, times: Times) -> Range<usize> {
        if times.first > times.last {
            return 0..0;
        }
        let start = self.chunks.partition_point(|chunk| chunk.last().time < times.first);
        start..self.chunks.partition_point(|chunk| chunk.first().time <= times.last)
    }

    fn insert_chunk(&mut self, at: usize, chunk: Chunk) {
        self.len += chunk.len();
        self.bytes += chunk.heap_size();
        self.chunks.insert(at, chunk);
    }

    fn replace_chunk(&mut self, at: usize, chunk: Chunk) {
        let old = &mut self.chunks[at];
        self.len = self.len - old.len() + chunk.len();
        self.bytes = self.bytes - old.heap_size() + chunk.heap_size();
        *old = chunk;
    }

    fn remove_chunk(&mut self, at: usize) {
        let chunk = self.chunks.remove(at);
        self.len -= chunk.len();
        self.bytes -= chunk.heap_size();
    }
}

impl Times {
    fn covers(self, chunk: &Chunk) -> bool {
        self.first <= chunk.first().time && chunk.last().time <= self.last
    }
}
