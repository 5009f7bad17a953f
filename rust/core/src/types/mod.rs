//! The values that keys hold, and the structures that they are built from.

pub mod bitmap;
pub mod bloom;
pub mod chunked;
pub mod dict;
mod element;
pub mod geo;
pub mod hash;
pub mod hyperloglog;
pub mod index;
pub mod intset;
pub mod lcs;
mod limits;
pub mod list;
pub mod listpack;
pub mod sampling;
pub mod set;
mod small_bytes;
pub mod stream;
pub mod string;
mod value;
pub mod ziplist;
pub mod zipmap;
pub mod zset;

pub use element::{Element, ElementBytes};
pub use limits::Limits;
pub use small_bytes::SmallBytes;
pub use value::{Kind, Object, Storage, Stored, Value, ValueRef};
