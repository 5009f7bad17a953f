//! Time series, which answer and are saved as those of the RedisTimeSeries module.
//!
//! A series is [`Samples`] in chunks, with options, labels and *rules*. A rule sums up each bucket
//! of its series, the *source*, as one sample of another, its *compaction*. Each names the other by
//! key, and a rule counts only while both do. So removing a key has nothing to clean up: the rule
//! is ignored from then on, and dropped when a write next meets it.

mod aggregators;
mod buckets;
mod chunk;
mod duplicates;
mod gorilla;
mod index;
mod labels;
pub mod links;
mod query;
mod rdb;
mod rows;
mod rule;
#[cfg(test)]
mod sample;
mod samples;
#[cfg(test)]
mod tests;
pub mod text;
mod weighted;

pub use aggregators::Aggregator;
pub use buckets::Grid;
pub use chunk::{Chunk, Encoding};
pub use duplicates::DuplicatePolicy;
pub use index::matching_keys;
pub use labels::{Labels, Matcher};
pub use query::{Query, reduce};
pub use rows::{Aggregation, EmptyBudget};
pub use rule::Rule;
pub use samples::Samples;

use super::{Digest, Format, Type};
use crate::codec::rdb::module::{self, Module};
use crate::codec::rdb::{self as files, FieldDeadlines, Header, Reader, Writer};
use crate::keyspace::{Db, EventClass};
use crate::structures::{SmallBytes, copies};
use crate::{Error, Result, memory};

const TOO_OLD: Error = Error::new("ERR TSDB: Timestamp is older than retention");
const DUPLICATE: Error = Error::new(
    "ERR TSDB: Error at upsert, update is not supported when DUPLICATE_POLICY is set to BLOCK \
     mode, or either current or new value is NaN and DUPLICATE_POLICY is MAX/MIN/SUM",
);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sample {
    /// No command gives one above `i64::MAX`, though a file may.
    pub time: u64,
    pub value: f64,
}

/// A stretch of time with both of its ends. It is empty if they are the wrong way round.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Times {
    pub first: u64,
    pub last: u64,
}

impl Times {
    pub const ALL: Self = Self { first: 0, last: u64::MAX };
    const NONE: Self = Self { first: 1, last: 0 };

    pub fn before(time: u64) -> Self {
        time.checked_sub(1).map_or(Self::NONE, |last| Self { first: 0, last })
    }

    pub fn after(time: u64) -> Self {
        time.checked_add(1).map_or(Self::NONE, |first| Self { first, last: u64::MAX })
    }

    #[inline]
    pub fn contains(self, time: u64) -> bool {
        self.first <= time && time <= self.last
    }
}

/// What TS.ALTER can change, apart from the labels.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Options {
    /// How much older than the newest a sample may be; 0 for no limit.
    pub retention: u64,
    /// In bytes, for new chunks.
    pub chunk_size: u32,
    /// Without one, `ts-duplicate-policy` applies.
    pub duplicate_policy: Option<DuplicatePolicy>,
    /// Under the policy LAST, a sample is dropped if it is this near to the newest in both ways.
    pub ignored_time: u64,
    pub ignored_value: f64,
}

pub struct Series {
    pub options: Options,
    labels: Labels,
    /// Whether the labels were ever replaced. If not, no edit concerns the index.
    was_relabelled: bool,
    samples: Samples,
    /// What TS.GET gives, and what retention counts from. It is the last sample, except that, as in
    /// Redis, a bucket which a late write adds to the end of a compaction does not move it.
    newest: Sample,
    source: Option<SmallBytes>,
    rules: Vec<Rule>,
}

/// What a new sample would do to a series.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Addition {
    Append(Sample),
    /// With the value that the duplicate policy has chosen.
    Late(Sample),
    Ignore,
}

impl Series {
    pub fn new(encoding: Encoding, options: Options, labels: Labels) -> Self {
        let samples = Samples::new(encoding, Chunk::new(options.chunk_size));
        Self {
            options,
            labels,
            was_relabelled: false,
            samples,
            newest: Sample::default(),
            source: None,
            rules: Vec::new(),
        }
    }

    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    pub fn set_labels(&mut self, labels: Labels) {
        (self.labels, self.was_relabelled) = (labels, true);
    }

    /// With those that retention hides, until their whole chunk is too old.
    pub fn samples(&self) -> &Samples {
        &self.samples
    }

    pub fn newest(&self) -> Option<Sample> {
        (!self.samples.is_empty()).then_some(self.newest)
    }

    /// The earliest time that retention keeps.
    #[inline]
    pub fn horizon(&self) -> u64 {
        match self.options.retention {
            0 => 0,
            retention => self.newest.time.saturating_sub(retention),
        }
    }

    /// The part of these times that retention keeps.
    pub fn retained(&self, times: Times) -> Times {
        Times { first: times.first.max(self.horizon()), ..times }
    }

    #[inline]
    fn plan(&self, sample: Sample, policy: DuplicatePolicy) -> Result<Addition> {
        let Some(newest) = self.newest() else { return Ok(Addition::Append(sample)) };
        if policy == DuplicatePolicy::Last
            && sample
                .time
                .checked_sub(newest.time)
                .is_some_and(|it| it <= self.options.ignored_time)
            && (sample.value - newest.value).abs() <= self.options.ignored_value
        {
            return Ok(Addition::Ignore);
        }
        if sample.time > newest.time {
            return Ok(Addition::Append(sample));
        }
        self.plan_late(sample, policy)
    }

    #[inline(never)]
    fn plan_late(&self, sample: Sample, policy: DuplicatePolicy) -> Result<Addition> {
        if sample.time < self.horizon() {
            return Err(TOO_OLD);
        }
        self.resolved(sample, policy).map(Addition::Late).ok_or(DUPLICATE)
    }

    fn resolved(&self, sample: Sample, policy: DuplicatePolicy) -> Option<Sample> {
        let value = match self.samples.at(sample.time) {
            Some(old) => policy.resolve(old.value, sample.value)?,
            None => sample.value,
        };
        Some(Sample { value, ..sample })
    }

    /// The rules are the caller's to apply, here and in [`Self::remove`].
    #[inline]
    fn apply(&mut self, addition: Addition) {
        match addition {
            Addition::Append(sample) => self.append(sample),
            Addition::Late(sample) => {
                self.samples.put(sample, self.options.chunk_size);
                if sample.time == self.newest.time {
                    self.newest = sample;
                }
            }
            Addition::Ignore => {}
        }
    }

    #[inline]
    fn append(&mut self, sample: Sample) {
        if sample.time <= self.samples.last().time && !self.samples.is_empty() {
            self.samples.put(sample, self.options.chunk_size);
        } else if !self.samples.push(sample) {
            self.samples.push_chunk(Chunk::new(self.options.chunk_size));
            self.samples.push(sample);
            self.samples.trim(self.horizon());
        }
        self.newest = sample;
    }

    fn remove(&mut self, times: Times) {
        self.samples.remove(times);
        if times.contains(self.newest.time) || self.samples.is_empty() {
            self.newest = self.samples.last();
        }
    }
}

impl Clone for Series {
    fn clone(&self) -> Self {
        let mut rules = Vec::with_capacity(self.rules.capacity());
        rules.extend_from_slice(&self.rules);
        copies::note(memory::of_vec(&rules));
        let (labels, samples) = (self.labels.clone(), self.samples.clone());
        Self { labels, samples, source: self.source.clone(), rules, ..*self }
    }
}

impl Type for Series {
    const NAME: &str = "TSDB-TYPE";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(Module { name: b"TSDB-TYPE", oldest: 0, newest: 9 });
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.samples.len()
    }

    /// It counts the rules' keys one by one, as every write goes through the rules anyway.
    fn heap_size(&self) -> usize {
        let keys = self.rules.iter().map(|rule| &rule.compaction).chain(&self.source);
        let links = memory::of_vec(&self.rules) + keys.map(SmallBytes::heap_size).sum::<usize>();
        self.samples.heap_size() + self.labels.heap_size() + links
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn load(reader: &mut Reader, header: &Header) -> files::Result<Self> {
        rdb::load(reader, header.module_version)
    }

    fn save_key(&self, writer: &mut Writer, key: &[u8]) {
        module::write_string(writer, key);
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::save(self, writer);
    }

    fn digest(&self, digest: Digest) -> Digest {
        let chunks = self.samples.chunks().iter().filter(|chunk| !chunk.is_empty());
        let samples = chunks.flat_map(|chunk| chunk.samples(self.samples.encoding()));
        let words = samples.flat_map(|it| [it.time, it.value.to_bits()]).map(u64::to_le_bytes);
        let digest = digest.of_type(Digest::MODULE).then_joined(words);
        self.labels.pairs().as_flattened().iter().fold(digest, Digest::then)
    }

    fn digest_metadata(&self, digest: Digest) -> Digest {
        let mut writer = Writer::in_memory(false);
        rdb::save_head(self, &mut writer);
        digest.then(writer.into_bytes())
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        copy.samples.unshare();
        copy
    }

    fn linked_keys(&self) -> Vec<&[u8]> {
        self.rules.iter().map(|rule| &*rule.compaction).chain(self.source.as_deref()).collect()
    }

    fn detached(&self) -> Option<Self> {
        let has_links = self.source.is_some() || !self.rules.is_empty();
        has_links.then(|| Self { source: None, rules: Vec::new(), ..self.clone() })
    }

    fn renamed(db: &mut Db, old_key: &[u8], new_key: &[u8]) {
        links::follow_rename(db, old_key, new_key);
    }
}
