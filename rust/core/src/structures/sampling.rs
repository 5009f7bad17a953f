//! Random positions in a collection, for SRANDMEMBER, HRANDFIELD, ZRANDMEMBER and SPOP.

use ahash::AHashSet;

use crate::{Error, Result, Rng, room};

/// With repeats, a short request could otherwise ask for a reply of any size.
const MOST_REPEATED_DRAWS: u64 = 1 << 24;
const MOST_REPEATED_BYTES: usize = 512 << 20;

pub const TOO_LARGE: Error = Error::new(
    "ERR value is out of range, a sample with repeats is at most 16777216 elements and 512 MB",
);

/// `count` distinct positions below `len`, or `-count` positions that may repeat.
///
/// `size_at` gives the bytes that a position would add to the reply.
pub fn positions(
    rng: &mut Rng,
    len: usize,
    count: i64,
    size_at: impl Fn(usize) -> usize,
) -> Result<Vec<usize>> {
    if count >= 0 || len == 0 {
        let count = count.max(0) as usize;
        room::fits(len.min(count.saturating_mul(16)) * size_of::<usize>())?;
        return Ok(distinct(rng, len, count));
    }
    if count.unsigned_abs() > MOST_REPEATED_DRAWS {
        return Err(TOO_LARGE);
    }
    let (count, mut bytes) = (count.unsigned_abs() as usize, 0);
    room::fits(count * size_of::<usize>())?;
    let mut drawn = Vec::with_capacity(count);
    for _ in 0..count {
        let position = rng.usize(..len);
        bytes += size_at(position);
        if bytes > MOST_REPEATED_BYTES {
            return Err(TOO_LARGE);
        }
        drawn.push(position);
    }
    Ok(drawn)
}

/// Up to `count` distinct positions below `len`, in time proportional to their number.
pub fn distinct(rng: &mut Rng, len: usize, count: usize) -> Vec<usize> {
    if count >= len {
        return (0..len).collect();
    }
    if count == 1 {
        return vec![rng.usize(..len)];
    }
    if count < len / 16 {
        let mut seen = AHashSet::with_capacity(count);
        let draws = std::iter::repeat_with(|| rng.usize(..len));
        return draws.filter(|&position| seen.insert(position)).take(count).collect();
    }
    let mut all: Vec<_> = (0..len).collect();
    for settled in 0..count {
        all.swap(settled, rng.usize(settled..len));
    }
    all.truncate(count);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinct_draws_are_distinct_and_even() {
        let mut rng = Rng::with_seed(1);
        for count in [1, 3, 40, 99] {
            let mut hits = [0usize; 100];
            for _ in 0..40_000 / count {
                let drawn = distinct(&mut rng, hits.len(), count);
                assert_eq!(drawn.iter().collect::<AHashSet<_>>().len(), count);
                drawn.into_iter().for_each(|position| hits[position] += 1);
            }
            assert!(hits.iter().all(|hit| (320..480).contains(hit)), "{count}: {hits:?}");
        }
    }

    #[test]
    fn only_repeats_can_be_too_many() {
        let rng = &mut Rng::with_seed(2);
        assert_eq!(positions(rng, 2, i64::MAX, |_| usize::MAX), Ok(vec![0, 1]));
        assert_eq!(positions(rng, 1, -3, |_| 1), Ok(vec![0; 3]));
        assert_eq!(positions(rng, 0, i64::MIN, |_| 1), Ok(vec![]));
        assert_eq!(positions(rng, 2, i64::MIN, |_| 1), Err(TOO_LARGE));
        assert_eq!(positions(rng, 2, -600, |_| 1 << 20), Err(TOO_LARGE));
    }
}
