//! Putting nodes in order, and merging neighbours.

use std::f64::consts::PI;

use super::Node;

/// Below this, even a quadratic sort takes well under a second.
const STEPS_ALWAYS_ALLOWED: usize = 1 << 24;

/// Sort by mean.
///
/// The order of equal means decides which nodes merge, so this is the quicksort that RedisBloom's
/// answers rest on: Lomuto's partition around the middle node. If that takes too long for some
/// input, the standard sort finishes the job.
pub fn sort(nodes: &mut [Node]) {
    let mut steps_left = STEPS_ALWAYS_ALLOWED.max(nodes.len().saturating_mul(100));
    let mut parts = vec![nodes];
    while let Some(part) = parts.pop() {
        match part {
            [] | [_] => {}
            [first, second] if first.mean > second.mean => std::mem::swap(first, second),
            [_, _] => {}
            _ if steps_left < part.len() => part.sort_by(|a, b| a.mean.total_cmp(&b.mean)),
            _ => {
                steps_left -= part.len();
                let pivot = partition(part);
                if pivot == 0 && part.iter().all(|node| node.mean == part[0].mean) {
                    permute_equals(&mut part[1..]);
                    continue;
                }
                let (lower, higher) = part.split_at_mut(pivot);
                parts.extend([&mut higher[1..], lower].into_iter().filter(|part| part.len() > 1));
            }
        }
    }
}

/// Gives the pivot's place.
fn partition(nodes: &mut [Node]) -> usize {
    let last = nodes.len() - 1;
    nodes.swap(last / 2, last);
    let (pivot, mut lower) = (nodes[last].mean, 0);
    for at in 0..last {
        // A branch here would be mispredicted half the time.
        let is_lower = nodes[at].mean < pivot;
        nodes.swap(std::hint::select_unpredictable(is_lower, lower, at), at);
        lower += usize::from(is_lower);
    }
    nodes.swap(lower, last);
    lower
}

/// What partition after partition does to nodes of one mean, without comparing them each time.
fn permute_equals(nodes: &mut [Node]) {
    for first in 0..nodes.len().saturating_sub(2) {
        let last = nodes.len() - 1;
        nodes.swap(first.midpoint(last), last);
        nodes.swap(first, last);
    }
}

/// A node may weigh in proportion to `q(1 - q)` at both of its ends, where `q` is the share of the
/// weight below that end. So nodes are smallest at the tails.
pub fn merge_neighbours(nodes: &mut Vec<Node>, compression: f64, total: f64) {
    let scale = compression / (2.0 * PI * total * total.ln());
    let allowance = |below: f64| below / total * (1.0 - below / total);
    let mut below = 0.0;
    nodes.dedup_by(|next, kept| {
        let joint = kept.weight as f64 + next.weight as f64;
        let merges = joint * scale <= allowance(below) && joint * scale <= allowance(below + joint);
        if !merges {
            below += kept.weight as f64;
        } else if next.weight > 0 {
            kept.weight += next.weight;
            kept.mean += (next.mean - kept.mean) * next.weight as f64 / kept.weight as f64;
        }
        merges
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_pattern_is_sorted_without_quadratic_work() {
        const LEN: u64 = 100_000;
        let patterns: [fn(u64) -> u64; 4] =
            [|_| 7, |n| n % 3, |n| n.min(LEN - n), |n| u64::from(n == 0)];
        for pattern in patterns {
            let node = |weight| Node { mean: pattern(weight) as f64, weight };
            let mut nodes: Vec<_> = (0..LEN).map(node).collect();
            sort(&mut nodes);
            assert!(nodes.is_sorted_by(|a, b| a.mean <= b.mean));
            assert_eq!(nodes.iter().map(|node| node.weight).sum::<u64>(), (0..LEN).sum::<u64>());
        }
    }
}
