//! A series in a file, in the format of RedisTimeSeries, whose versions 0 to 9 all load.
//!
//! After its own key come the options, the newest sample, the source's key, the labels, the rules
//! with their open buckets, and the chunks. A chunk takes its whole size, padded with zeros.

use super::aggregators::{Accumulator, Aggregator, Figures};
use super::chunk::PLAIN_SAMPLE;
use super::weighted::Weighted;
use super::{
    Chunk, DuplicatePolicy, Encoding, Grid, Labels, Options, Rule, Sample, Samples, Series,
};
use crate::codec::rdb::module::{
    read_double, read_string, read_unsigned, write_double, write_string, write_unsigned,
};
use crate::codec::rdb::{Reader, Result, Writer};
use crate::room;
use crate::structures::SmallBytes;

/// The first version with each thing.
mod since {
    pub const ENCODINGS: u64 = 1;
    pub const CHUNKS: u64 = 2;
    pub const DUPLICATE_POLICY: u64 = 3;
    pub const MEAN_OVERFLOW: u64 = 4;
    pub const ALIGNMENT: u64 = 6;
    pub const BARE_SINGLE_FIGURE: u64 = 7;
    pub const IGNORE: u64 = 8;
    pub const NAN: u64 = 9;
}

const UNCOMPRESSED: u64 = 1;
const COMPRESSED: u64 = 2;
const NO_OPEN_BUCKET: u64 = u64::MAX;
const CHUNK_SIZES: (u64, u64) = (48, 1 << 20);
/// Far above what a chunk grows to, and low enough that its bits can be counted in 32.
const LARGEST_CHUNK: usize = 64 << 20;

pub fn save(series: &Series, writer: &mut Writer) {
    save_head(series, writer);
    write_unsigned(writer, series.samples.chunks().len() as u64);
    let mut padded = Vec::new();
    for chunk in series.samples.chunks().iter() {
        let (size, count) = (chunk.size().into(), chunk.len() as u64);
        let (first, end) = (chunk.first(), chunk.end());
        match series.samples.encoding() {
            Encoding::Uncompressed => write_all(writer, [first.time, count, size]),
            Encoding::Compressed => {
                write_all(
                    writer,
                    [size, count, end.bits.into(), first.value.to_bits(), first.time],
                );
                write_all(writer, [end.sample.time, end.step, end.sample.value.to_bits()]);
                write_all(writer, [end.leading.into(), end.trailing.into()]);
            }
        }
        padded.clear();
        padded.extend(chunk.words().iter().flat_map(|word| word.to_le_bytes()));
        padded.resize(size as usize, 0);
        write_string(writer, &padded);
    }
}

/// All that lies between the key and the chunks.
pub fn save_head(series: &Series, writer: &mut Writer) {
    let Series { options, newest, .. } = series;
    let is_compressed = series.samples.encoding() == Encoding::Compressed;
    let flags = if is_compressed { COMPRESSED } else { UNCOMPRESSED };
    write_all(writer, [options.retention, options.chunk_size.into(), flags, newest.time]);
    write_double(writer, newest.value);
    let policy = options.duplicate_policy.map_or(0, |policy| policy as u64);
    write_all(writer, [series.samples.len() as u64, policy, series.source.is_some().into()]);
    series.source.iter().for_each(|key| write_string(writer, key));
    write_unsigned(writer, options.ignored_time);
    write_double(writer, options.ignored_value);
    write_unsigned(writer, series.labels.pairs().len() as u64);
    series.labels.pairs().as_flattened().iter().for_each(|text| write_string(writer, text));
    write_unsigned(writer, series.rules.len() as u64);
    series.rules.iter().for_each(|rule| save_rule(rule, writer));
}

fn save_rule(rule: &Rule, writer: &mut Writer) {
    write_string(writer, &rule.compaction);
    write_all(writer, [rule.grid.duration, rule.grid.alignment, rule.aggregator() as u64]);
    write_all(writer, [rule.open.unwrap_or(NO_OPEN_BUCKET), rule.accumulator.has_samples.into()]);
    let mut write = |doubles: &[f64], integers: &[u64]| {
        doubles.iter().for_each(|&double| write_double(writer, double));
        integers.iter().for_each(|&integer| write_unsigned(writer, integer));
    };
    match rule.accumulator.figures {
        Figures::Single(single) => write(&[single], &[]),
        Figures::First(first) => write(&[first.unwrap_or(0.0)], &[first.is_none().into()]),
        Figures::Mean { total, count, has_overflowed } => {
            write(&[total, count], &[has_overflowed.into()]);
        }
        Figures::Extremes { min, max } => write(&[max, min], &[]),
        Figures::Moments { sum, squares, count } => write(&[sum, squares], &[count]),
        Figures::Weighted(it) => {
            write(&[it.area], &[it.previous.time]);
            write(&[it.previous.value], &[it.entry, it.exit, it.from, it.to]);
            // The last says that samples come in reverse, which they never do to a rule.
            write(&[], &[(!it.has_lead_in).into(), it.count, 0]);
        }
    }
}

fn write_all<const N: usize>(writer: &mut Writer, integers: [u64; N]) {
    integers.into_iter().for_each(|integer| write_unsigned(writer, integer));
}

pub fn load(reader: &mut Reader, version: u64) -> Result<Series> {
    let unsigned_since = |reader: &mut Reader, first: u64, otherwise: u64| {
        if version >= first { read_unsigned(reader) } else { Ok(otherwise) }
    };
    let double_since = |reader: &mut Reader, first: u64| {
        if version >= first { read_double(reader) } else { Ok(0.0) }
    };
    read_string(reader)?;
    let [retention, size] = read_all(reader)?;
    let size =
        if version < since::CHUNKS { size.saturating_mul(PLAIN_SAMPLE.into()) } else { size };
    let encoding = match unsigned_since(reader, since::ENCODINGS, UNCOMPRESSED)? & UNCOMPRESSED {
        0 => Encoding::Compressed,
        _ => Encoding::Uncompressed,
    };
    let time = unsigned_since(reader, since::CHUNKS, 0)?;
    let newest = Sample { time, value: double_since(reader, since::CHUNKS)? };
    let _count = unsigned_since(reader, since::CHUNKS, 0)?;
    let policy = unsigned_since(reader, since::DUPLICATE_POLICY, 0)?;
    let duplicate_policy = DuplicatePolicy::numbered(policy);
    reader.require(policy == 0 || duplicate_policy.is_some(), "a series has an unknown policy")?;
    let has_source = unsigned_since(reader, since::CHUNKS, 0)? != 0;
    let source = has_source.then(|| read_key(reader)).transpose()?;
    let options = Options {
        retention,
        chunk_size: size.clamp(CHUNK_SIZES.0, CHUNK_SIZES.1).next_multiple_of(8) as u32,
        duplicate_policy,
        ignored_time: unsigned_since(reader, since::IGNORE, 0)?,
        ignored_value: double_since(reader, since::IGNORE)?,
    };
    let labels = read_list(reader, |reader| Ok([read_key(reader)?, read_key(reader)?]))?;
    let mut series = Series { source, ..Series::new(encoding, options, Labels::new(&labels)) };
    series.rules = read_list(reader, |reader| load_rule(reader, version))?;
    series.rules.shrink_to_fit();
    if version < since::CHUNKS {
        let samples = read_list(reader, |reader| {
            Ok(Sample { time: read_unsigned(reader)?, value: read_double(reader)? })
        })?;
        fill(&mut series, samples);
    } else {
        load_chunks(reader, &mut series, newest)?;
    }
    Ok(series)
}

fn load_rule(reader: &mut Reader, version: u64) -> Result<Rule> {
    let (compaction, duration) = (read_key(reader)?, read_unsigned(reader)?);
    let alignment = if version >= since::ALIGNMENT { read_unsigned(reader)? } else { 0 };
    let [aggregator, open] = read_all(reader)?;
    let has_samples = version < since::NAN || read_unsigned(reader)? != 0;
    reader.require(duration.cast_signed() > 0, "a series' rule has buckets of no duration")?;
    let aggregator = Aggregator::numbered(aggregator)
        .ok_or_else(|| reader.damage("a series' rule has an unknown aggregator"))?;
    let figures = load_figures(reader, version, Accumulator::new(aggregator).figures)?;
    Ok(Rule {
        compaction,
        grid: Grid { duration, alignment },
        open: (open != NO_OPEN_BUCKET).then_some(open),
        accumulator: Accumulator { aggregator, figures, has_samples },
    })
}

/// Read figures of the same kind as `blank`.
fn load_figures(reader: &mut Reader, version: u64, blank: Figures) -> Result<Figures> {
    let first = read_double(reader)?;
    Ok(match blank {
        Figures::Single(_) => {
            if (since::DUPLICATE_POLICY..since::BARE_SINGLE_FIGURE).contains(&version) {
                read_unsigned(reader)?;
            }
            Figures::Single(first)
        }
        Figures::First(_) => {
            let is_unset = version < since::DUPLICATE_POLICY || read_unsigned(reader)? != 0;
            Figures::First((!is_unset).then_some(first))
        }
        Figures::Mean { .. } => Figures::Mean {
            total: first,
            count: read_double(reader)?,
            has_overflowed: version >= since::MEAN_OVERFLOW && read_unsigned(reader)? != 0,
        },
        Figures::Extremes { .. } => {
            let min = read_double(reader)?;
            if version < since::ALIGNMENT {
                read_string(reader)?;
            }
            Figures::Extremes { min, max: first }
        }
        Figures::Moments { .. } => Figures::Moments {
            sum: first,
            squares: read_double(reader)?,
            count: read_unsigned(reader)?,
        },
        Figures::Weighted(_) => {
            let previous = Sample { time: read_unsigned(reader)?, value: read_double(reader)? };
            let [entry, exit, from, to, lacks_lead_in, count, _is_reversed] = read_all(reader)?;
            let has_lead_in = lacks_lead_in == 0;
            Figures::Weighted(Weighted {
                area: first,
                previous,
                entry,
                exit,
                from,
                to,
                has_lead_in,
                count,
            })
        }
    })
}

fn load_chunks(reader: &mut Reader, series: &mut Series, newest: Sample) -> Result<()> {
    let encoding = series.samples.encoding();
    let mut chunks = read_list(reader, |reader| load_chunk(reader, encoding))?;
    if chunks.len() > 1 {
        chunks.retain(|(chunk, _)| !chunk.is_empty());
    }
    let follows = |[(one, _), (next, _)]: &[(Chunk, bool); 2]| one.last().time < next.first().time;
    // Redis can leave a compaction's samples out of order.
    if !(chunks.iter().all(|&(_, is_ordered)| is_ordered) && chunks.array_windows().all(follows)) {
        let count: usize = chunks.iter().map(|(chunk, _)| chunk.len()).sum();
        reader.claim(3 * count * size_of::<Sample>())?;
        fill(series, chunks.iter().flat_map(|(chunk, _)| chunk.samples(encoding)).collect());
        return Ok(());
    }
    let mut chunks = chunks.into_iter().map(|(chunk, _)| chunk);
    if let Some(first) = chunks.next() {
        series.samples = Samples::new(encoding, first);
        chunks.for_each(|chunk| series.samples.push_chunk(chunk));
    }
    if !series.samples.is_empty() {
        series.newest = newest;
    }
    Ok(())
}

/// Give a chunk, and whether its samples are in order.
fn load_chunk(reader: &mut Reader, encoding: Encoding) -> Result<(Chunk, bool)> {
    let chunk = match encoding {
        Encoding::Compressed => {
            // How the bits end is found by reading them.
            let [_size, count, bits, value, time, ..] = read_all::<10>(reader)?;
            let (words, first) =
                (read_words(reader)?, Sample { time, value: f64::from_bits(value) });
            match (u32::try_from(bits), u32::try_from(count)) {
                (_, Ok(0)) => Some((Chunk::new(words.len() as u32 * 8), true)),
                (Ok(bits), Ok(count)) => Chunk::of_bits(words, bits, first, count),
                _ => None,
            }
        }
        Encoding::Uncompressed => {
            let [_first_time, count, _size] = read_all(reader)?;
            let words = read_words(reader)?;
            let pairs = words.as_chunks::<2>().0.get(..count.try_into().unwrap_or(usize::MAX));
            pairs.map(|pairs| {
                let samples = pairs.iter().map(Sample::of_words);
                let chunk = Chunk::holding(encoding, words.len() as u32 * 8, samples);
                (chunk, pairs.is_sorted_by(|one, next| one[0] < next[0]))
            })
        }
    };
    chunk.ok_or_else(|| reader.damage("a series' chunk does not hold the samples that it claims"))
}

/// At least enough for one sample of either encoding.
fn read_words(reader: &mut Reader) -> Result<Vec<u64>> {
    let bytes = read_string(reader)?;
    reader.require(bytes.len() <= LARGEST_CHUNK, "a series' chunk is too large")?;
    reader.claim(2 * bytes.len())?;
    let mut words = vec![0; bytes.len().div_ceil(8).max(2)];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(&bytes);
    words.iter_mut().for_each(|word| *word = u64::from_le(*word));
    Ok(words)
}

/// Give an empty series samples that may be in any order. Of two at one time, the later stays.
fn fill(series: &mut Series, mut samples: Vec<Sample>) {
    samples.sort_by_key(|sample| sample.time);
    let runs = samples.chunk_by(|one, next| one.time == next.time);
    runs.filter_map(<[_]>::last).for_each(|&sample| series.append(sample));
}

fn read_key(reader: &mut Reader) -> Result<SmallBytes> {
    let bytes = read_string(reader)?;
    reader.claim(2 * bytes.len()).map(|()| SmallBytes::new(&bytes))
}

fn read_all<const N: usize>(reader: &mut Reader) -> Result<[u64; N]> {
    let mut integers = [0; N];
    integers.iter_mut().try_for_each(|integer| read_unsigned(reader).map(|it| *integer = it))?;
    Ok(integers)
}

/// A count, which nothing is allocated for on trust, and that many items.
fn read_list<'a, T>(
    reader: &mut Reader<'a>,
    mut read: impl FnMut(&mut Reader<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    (0..read_unsigned(reader)?)
        .map(|_| reader.claim(2 * room::ITEM).and_then(|()| read(reader)))
        .collect()
}
