//! Why a command failed, in the words that its client receives.

use std::borrow::Cow;

/// An error reply. The text starts with its code, such as `ERR` or `WRONGTYPE`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(Cow<'static, str>);

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub const WRONG_TYPE: Self =
        Self::new("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const SYNTAX: Self = Self::new("ERR syntax error");
    pub const NO_SUCH_KEY: Self = Self::new("ERR no such key");
    pub const NOT_INTEGER: Self = Self::new("ERR value is not an integer or out of range");
    pub const NOT_FLOAT: Self = Self::new("ERR value is not a valid float");
    pub const OVERFLOW: Self = Self::new("ERR increment or decrement would overflow");
    pub const NO_MEMORY: Self = Self::new("OOM the process has reached its limit on memory");

    pub const fn new(text: &'static str) -> Self {
        Self(Cow::Borrowed(text))
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

impl From<String> for Error {
    fn from(text: String) -> Self {
        Self(Cow::Owned(text))
    }
}
