//! What a settled digest says of its values.
//!
//! Half a node's weight lies on each side of its mean, spread evenly up to the next node's half. A
//! node of weight one is a single value, and is not spread. Nor are the least and the greatest value,
//! which are known exactly.

use super::{Node, TDigest};

impl Node {
    fn half(self) -> f64 {
        self.weight as f64 / 2.0
    }

    /// The part of a half that lies at the mean itself.
    fn unspread(self) -> f64 {
        if self.weight == 1 { 0.5 } else { 0.0 }
    }
}

impl TDigest {
    /// The value below which this share of the weight lies.
    pub fn quantile(&self, share: f64) -> f64 {
        let Some((first, last)) = self.ends() else { return f64::NAN };
        let total = self.merged_weight as f64;
        let rank = share * total;
        if self.merged_nodes == 1 {
            first.mean
        } else if first.weight > 1 && rank < first.half() {
            self.min + (rank - 1.0) / (first.half() - 1.0) * (first.mean - self.min)
        } else if rank > total - 1.0 {
            self.max
        } else if last.weight > 1 && total - rank <= last.half() {
            self.max - (total - rank - 1.0) / (last.half() - 1.0) * (self.max - last.mean)
        } else {
            let around = self.gap_around(rank);
            around.map_or(self.max, |(start, low, high)| value_between(low, high, start, rank))
        }
    }

    /// The share of the weight that lies below a value, with half of what equals it.
    pub fn cdf(&self, value: f64) -> f64 {
        let Some((first, last)) = self.ends() else { return f64::NAN };
        let total = self.merged_weight as f64;
        // The weight beyond a value that lies between an extreme and the mean of the nearest node.
        let tail = |extreme: f64, node: Node| match value == extreme {
            true => 0.5,
            false => 1.0 + (value - extreme) / (node.mean - extreme) * (node.half() - 1.0),
        };
        if value < self.min || value > self.max {
            f64::from(value > self.max)
        } else if self.merged_nodes == 1 {
            0.5
        } else if value < first.mean {
            tail(self.min, first) / total
        } else if value > last.mean {
            1.0 - tail(self.max, last) / total
        } else {
            self.weight_below(value).map_or(1.0 - 0.5 / total, |weight| weight / total)
        }
    }

    /// Whether [`Self::rank`] needs the nodes for this value.
    pub fn spans(&self, value: f64) -> bool {
        (self.min..=self.max).contains(&value)
    }

    /// How many values are lower or, in `reverse`, higher. It is -1 before the first value, and -2 if
    /// there is none.
    pub fn rank(&self, value: f64, reverse: bool) -> i64 {
        let total = self.weight as f64;
        if self.weight == 0 {
            return -2;
        }
        if !self.spans(value) {
            return if (value < self.min) == reverse { self.weight as i64 } else { -1 };
        }
        let below = self.cdf(value) * total;
        let rank = if reverse { total - below.round() } else { (below - 0.5).ceil() };
        // RedisBloom's cast gives this for the NaN of a lone value.
        if rank.is_nan() { i64::MIN } else { rank as i64 }
    }

    /// Whether [`Self::value_at`] needs the nodes for this rank.
    pub fn is_inner_rank(&self, rank: u64) -> bool {
        (1..self.weight).contains(&rank)
    }

    /// The value with a rank, from the lowest or, in `reverse`, the highest.
    pub fn value_at(&self, rank: u64, reverse: bool) -> f64 {
        let ((min, max), total) = (self.extremes(), self.weight as f64);
        if rank == 0 || self.weight == 0 {
            return if reverse { max } else { min };
        }
        if rank >= self.weight {
            return if reverse { f64::NEG_INFINITY } else { f64::INFINITY };
        }
        let share = (if reverse { total - rank as f64 - 1.0 } else { rank as f64 }) / total;
        if share * total < 1.0 && self.merged_nodes > 1 { min } else { self.quantile(share) }
    }

    /// The mean of the values between two quantiles.
    pub fn trimmed_mean(&self, low: f64, high: f64) -> f64 {
        if let (Some((only, _)), 1) = (self.ends(), self.merged_nodes) {
            return only.mean;
        }
        let total = self.merged_weight as f64;
        let (start, end) = ((total * low).floor(), (total * high).ceil());
        let (mut below, mut sum, mut counted) = (0.0, 0.0, 0.0);
        for node in self.merged() {
            let weight = node.weight as f64;
            // As in RedisBloom, a node that holds both ends is cut at `end` from its own start.
            let part = (weight - (start - below).clamp(0.0, weight)).min((end - below).max(0.0));
            (below, sum, counted) = (below + weight, sum + node.mean * part, counted + part);
            if below >= end {
                break;
            }
        }
        sum / counted
    }

    /// For a value among the means; `None` if only the last node has it.
    fn weight_below(&self, value: f64) -> Option<f64> {
        let reaches =
            |low: Node, high: Node| low.mean == value || (low.mean..high.mean).contains(&value);
        let (at, (start, low, high)) =
            self.gaps().enumerate().find(|&(_, (_, low, high))| reaches(low, high))?;
        if low.mean == value {
            let equal = self.merged().skip(at).take_while(|node| node.mean == value);
            return Some(start - low.half() + equal.map(Node::half).sum::<f64>());
        }
        let spread = low.half() + high.half() - low.unspread() - high.unspread();
        Some(start + low.unspread() + spread * (value - low.mean) / (high.mean - low.mean))
    }

    /// The one of [`Self::gaps`] in which a rank lies. Counting in halves keeps the search in integers.
    fn gap_around(&self, rank: f64) -> Option<(f64, Node, Node)> {
        let (target, mut below, mut at) = ((2.0 * rank) as u64, 0u64, 0);
        for page in self.nodes.slices(0..self.merged_nodes as usize) {
            for &high in page {
                if below.saturating_add(high.weight) > target && at > 0 {
                    let low = self.nodes[at - 1];
                    return Some(((below - low.weight) as f64 / 2.0, low, high));
                }
                (below, at) = (below.saturating_add(high.weight.saturating_mul(2)), at + 1);
            }
        }
        None
    }

    /// Each pair of neighbours, after the weight that lies below the first's mean.
    fn gaps(&self) -> impl Iterator<Item = (f64, Node, Node)> {
        let mut nodes = self.merged();
        let first = nodes.next().unwrap_or(Node { mean: 0.0, weight: 0 });
        nodes.scan((first.half(), first), |state, high| {
            let (start, low) = *state;
            *state = (start + (low.half() + high.half()), high);
            Some((start, low, high))
        })
    }

    fn merged(&self) -> impl Iterator<Item = Node> {
        self.nodes.iter().copied().take(self.merged_nodes as usize)
    }

    fn ends(&self) -> Option<(Node, Node)> {
        let last = (self.merged_nodes as usize).checked_sub(1)?;
        Some((self.nodes[0], self.nodes[last]))
    }
}

/// `start` is the rank of the lower mean.
fn value_between(low: Node, high: Node, start: f64, rank: f64) -> f64 {
    let from_low = rank - start - low.unspread();
    let to_high = start + (low.half() + high.half()) - rank - high.unspread();
    if low.weight == 1 && from_low < 0.0 {
        return low.mean;
    }
    if high.weight == 1 && to_high <= 0.0 {
        return high.mean;
    }
    let value = (low.mean * to_high + high.mean * from_low) / (to_high + from_low);
    // Rounding can take it past either mean, and can leave the two out of order.
    let (least, most) = if low.mean <= high.mean { (low, high) } else { (high, low) };
    let value = if value < most.mean { value } else { most.mean };
    if least.mean > value { least.mean } else { value }
}
