//! How much one node of a list may hold.

/// Where a node is bounded by its count, it still never grows past this.
const SAFE_SIZE: usize = 8192;

#[derive(Debug, Clone, Copy)]
pub enum Fill {
    Items(usize),
    Bytes(usize),
}

impl Fill {
    /// Read `list-max-listpack-size`: a count, or -1 to -5 for 4 KB to 64 KB.
    #[inline]
    pub fn new(setting: i32) -> Self {
        match usize::try_from(setting) {
            Ok(count) => Self::Items(count.clamp(1, i16::MAX as usize)),
            Err(_) => Self::Bytes(2048 << setting.unsigned_abs().min(5)),
        }
    }

    #[inline]
    pub fn admits(self, size: usize, count: usize) -> bool {
        match self {
            Self::Items(most) => count <= most && size <= SAFE_SIZE,
            Self::Bytes(most) => size <= most,
        }
    }

    /// Whether a list is so far below the limit that it will not pass it again at once.
    #[inline]
    pub fn is_half_empty(self, size: usize, count: usize) -> bool {
        match self {
            Self::Items(most) => count <= most / 2 && size <= SAFE_SIZE,
            Self::Bytes(most) => size <= most / 2,
        }
    }
}
