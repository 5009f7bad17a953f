//! What becomes of a sample at a time that has one already.

/// The numbers are those that files hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DuplicatePolicy {
    Block = 1,
    Last,
    First,
    Min,
    Max,
    Sum,
}

impl DuplicatePolicy {
    const ALL: [Self; 6] = [Self::Block, Self::Last, Self::First, Self::Min, Self::Max, Self::Sum];

    pub fn numbered(number: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|&policy| policy as u64 == number)
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|policy| name.eq_ignore_ascii_case(policy.name().as_bytes()))
    }

    pub fn name(self) -> &'static str {
        ["block", "last", "first", "min", "max", "sum"][self as usize - 1]
    }

    /// The value to keep, or `None` if the new one is refused.
    pub fn resolve(self, old: f64, new: f64) -> Option<f64> {
        match self {
            Self::Block => None,
            Self::Min | Self::Max | Self::Sum if old.is_nan() != new.is_nan() => None,
            _ if new.is_nan() => Some(old),
            _ if old.is_nan() => Some(new),
            Self::Last => Some(new),
            Self::First => Some(old),
            Self::Min => Some(if old < new { old } else { new }),
            Self::Max => Some(if old > new { old } else { new }),
            Self::Sum => Some(old + new),
        }
    }
}
