//! The t-digest functions that handlers call. Each looks for its key before it reads its numbers.

use pyo3::prelude::*;
use russet_core::codec::numbers::{parse_float, parse_int};
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Entry, Intent};
use russet_core::types::Type;
use russet_core::types::tdigest::{Settle, TDigest};
use russet_core::{Error, Result};
use smallvec::SmallVec;

use super::sketches;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

macro_rules! error {
    ($text:literal) => {
        Error::new(concat!("ERR T-Digest: ", $text))
    };
}

const MISSING: Error = error!("key does not exist");

#[inline]
fn parse_all<T>(words: &Strings, parse: impl Fn(&[u8]) -> Result<T>) -> Result<SmallVec<[T; 8]>> {
    let mut numbers = SmallVec::with_capacity(words.len());
    words.iter().try_for_each(|word| parse(word).map(|number| numbers.push(number)))?;
    Ok(numbers)
}

/// The digest at a key, once what is pending has been merged. That is no write.
fn settled<'a>(db: &'a mut core::Db, key: &'a [u8]) -> Result<core::Write<'a, TDigest>> {
    let mut digest = db.write::<TDigest>(key)?.ok_or(MISSING)?;
    digest.prepare_merge(0)?;
    digest.maintain(Settle);
    Ok(digest)
}

/// Answer for each word. Pending nodes are merged first, if any answer needs that.
#[inline]
fn query<T: Copy>(
    py: Python,
    (db, key, words): (&Db, &[u8], Strings),
    parse: impl Fn(&[u8]) -> Result<T>,
    needs_nodes: impl Fn(&TDigest, T) -> bool,
    answer: impl Fn(&TDigest, T, &mut ReplyWriter),
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let digest = db.read::<TDigest>(key)?.ok_or(MISSING)?;
        let numbers = parse_all(&words, parse)?;
        out.array(numbers.len());
        if digest.is_settled() || !numbers.iter().any(|&number| needs_nodes(digest, number)) {
            numbers.iter().for_each(|&number| answer(digest, number, out));
        } else {
            let digest = settled(db, key)?;
            numbers.iter().for_each(|&number| answer(&digest, number, out));
        }
        Ok(())
    })
}

#[pyfunction]
fn require_vacant(py: Python, db: &Db, key: &[u8]) -> Outcome<()> {
    let refusal =
        |it: &Entry| it.as_object::<TDigest>().err().unwrap_or(error!("key already exists"));
    db.with(py, |db| sketches::open_vacant(db, key, refusal))
}

#[pyfunction]
fn create(py: Python, db: &Db, key: &[u8], compression: u64) -> Outcome<()> {
    let digest = TDigest::new(compression).ok_or(error!("allocation failed"));
    db.with(py, |db| digest.map(|digest| sketches::create(db, key, digest)))
}

#[pyfunction]
fn reset(py: Python, db: &Db, key: &[u8]) -> Outcome<()> {
    db.with(py, |db| {
        sketches::open::<TDigest>(db, key)?.ok_or(MISSING)?.edit_unwatched().reset();
        Ok(())
    })
}

#[pyfunction]
fn add(py: Python, db: &Db, key: &[u8], words: Strings) -> Outcome<()> {
    db.with(py, |db| {
        let mut guard = sketches::open::<TDigest>(db, key)?.ok_or(MISSING)?;
        let values = parse_all(&words, |word| match parse_float(word) {
            Some(value) if value.is_finite() => Ok(value),
            Some(_) => Err(error!("val parameter needs to be a finite number")),
            None => Err(error!("error parsing val parameter")),
        })?;
        guard.prepare_additions(values.len())?;
        let digest = guard.edit_unwatched();
        values.into_iter().try_for_each(|value| digest.add(value))
    })
}

/// The compression of the digest at a key, if there is one.
#[pyfunction]
fn compression(py: Python, db: &Db, key: &[u8]) -> Outcome<Option<u64>> {
    db.with(py, |db| Ok(db.read::<TDigest>(key)?.map(TDigest::compression)))
}

/// Without a `compression`, it takes the highest of the sources'. With `keeps`, the destination's own
/// nodes come first.
#[pyfunction]
fn merge(
    py: Python,
    db: &Db,
    key: &[u8],
    sources: Strings,
    compression: Option<u64>,
    keeps: bool,
) -> Outcome<()> {
    db.with(py, |db| {
        let highest =
            db.entries(&sources, Intent::Read).into_iter().try_fold(0, |highest, entry| {
                entry.ok_or(MISSING)?.as_object::<TDigest>().map(|it| it.compression().max(highest))
            })?;
        let sum = TDigest::new(compression.unwrap_or(highest));
        let mut sum = sum.ok_or(error!("allocation of destination digest failed"))?;
        for source in keeps.then_some(key).into_iter().chain(sources.slices()) {
            sum.absorb(&*settled(db, source)?)?;
        }
        sketches::create(db, key, sum);
        Ok(())
    })
}

#[pyfunction]
fn extremes(py: Python, db: &Db, key: &[u8]) -> Outcome<(f64, f64)> {
    db.with(py, |db| Ok(db.read::<TDigest>(key)?.ok_or(MISSING)?.extremes()))
}

#[pyfunction]
fn quantiles(py: Python, db: &Db, key: &[u8], words: Strings) -> Outcome<Reply> {
    let parse = |word: &[u8]| match parse_float(word) {
        Some(share @ 0.0..=1.0) => Ok(share),
        Some(_) => Err(error!("quantile should be in [0,1]")),
        None => Err(error!("error parsing quantile")),
    };
    query(py, (db, key, words), parse, |_, _| true, |it, share, out| out.double(it.quantile(share)))
}

#[pyfunction]
fn cdfs(py: Python, db: &Db, key: &[u8], words: Strings) -> Outcome<Reply> {
    let parse = |word: &[u8]| parse_float(word).ok_or(error!("error parsing cdf"));
    query(py, (db, key, words), parse, |_, _| true, |it, value, out| out.double(it.cdf(value)))
}

#[pyfunction]
fn ranks(py: Python, db: &Db, key: &[u8], words: Strings, reverse: bool) -> Outcome<Reply> {
    let parse = |word: &[u8]| parse_float(word).ok_or(error!("error parsing value"));
    query(py, (db, key, words), parse, TDigest::spans, |it, value, out| {
        out.int(it.rank(value, reverse));
    })
}

#[pyfunction]
fn values_at(py: Python, db: &Db, key: &[u8], words: Strings, reverse: bool) -> Outcome<Reply> {
    let parse = |word: &[u8]| {
        let rank = parse_int(word).ok_or(error!("error parsing rank"))?;
        u64::try_from(rank).or(Err(error!("rank needs to be non negative")))
    };
    query(py, (db, key, words), parse, TDigest::is_inner_rank, |it, rank, out| {
        out.double(it.value_at(rank, reverse));
    })
}

#[pyfunction]
fn trimmed_mean(py: Python, db: &Db, key: &[u8], low: &[u8], high: &[u8]) -> Outcome<f64> {
    db.with(py, |db| {
        db.read::<TDigest>(key)?.ok_or(MISSING)?;
        let low = parse_float(low).ok_or(error!("error parsing low_cut_percentile"))?;
        let high = parse_float(high).ok_or(error!("error parsing high_cut_percentile"))?;
        if ![low, high].iter().all(|share| (0.0..=1.0).contains(share)) {
            return Err(error!("low_cut_percentile and high_cut_percentile should be in [0,1]"));
        }
        if low >= high {
            return Err(error!("low_cut_percentile should be lower than high_cut_percentile"));
        }
        Ok(settled(db, key)?.trimmed_mean(low, high))
    })
}

/// Those of [`TDigest::figures`], and then the bytes of memory.
#[pyfunction]
fn figures(py: Python, db: &Db, key: &[u8]) -> Outcome<Vec<i64>> {
    db.with(py, |db| {
        let digest = db.read::<TDigest>(key)?.ok_or(MISSING)?;
        let bytes = (size_of_val(digest) + digest.heap_size()) as u64;
        Ok(digest.figures().into_iter().chain([bytes]).map(u64::cast_signed).collect())
    })
}

crate::types::export!(
    require_vacant,
    create,
    reset,
    add,
    compression,
    merge,
    extremes,
    quantiles,
    cdfs,
    ranks,
    values_at,
    trimmed_mean,
    figures
);
