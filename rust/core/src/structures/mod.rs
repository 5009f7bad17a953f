//! The structures that types are built of.

pub mod cells;
pub mod copies;
pub mod dict;
mod element;
pub mod heaviest;
pub mod index;
pub mod intset;
pub mod listpack;
mod page;
mod paged_deque;
mod paged_map;
mod paged_vec;
pub mod sampling;
mod small_bytes;
pub mod ziplist;
pub mod zipmap;

pub use element::{Element, ElementBytes};
pub use page::Page;
pub use paged_deque::PagedDeque;
pub use paged_map::PagedMap;
pub use paged_vec::{BYTES_A_PAGE, PagedBytes, PagedVec};
pub use small_bytes::SmallBytes;
