//! The cursors and replies of the SCAN family.
//!
//! A cursor is a position, and data that is loaded again lies in another order. So a store that is
//! taken over marks its cursors, and a scan whose cursor has another mark starts again: it may give
//! elements twice, but misses none. Cursors stay below 2^53, for clients that hold them as doubles.

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;

use super::{Db, Keyspace};

const POSITION_BITS: u32 = 32;
const MARKS: u64 = 1 << 21;

pub struct Scan {
    mark: u64,
    /// Where it goes on; 0 is the start.
    pub position: u64,
}

impl Db {
    pub fn scan_from(&self, py: Python, cursor: u64) -> Scan {
        let mark = self.keyspace().state.get(py).cursor_mark.get();
        let is_ours = cursor >> POSITION_BITS == mark;
        Scan { mark, position: if is_ours { cursor ^ (mark << POSITION_BITS) } else { 0 } }
    }
}

impl Scan {
    /// `page` writes the items, and gives their number and the next position.
    pub fn write_page(
        &self,
        out: &mut ReplyWriter,
        page: impl FnOnce(&mut ReplyWriter) -> (usize, u64),
    ) {
        let (mut items, mut cursor) = (Vec::with_capacity(512), 0);
        let mut writer = ReplyWriter::fallible(&mut items, out.protocol());
        writer.counted(ReplyWriter::array, |items| {
            let (count, next) = page(items);
            cursor = if next == 0 { 0 } else { (self.mark << POSITION_BITS) | next };
            count
        });
        let checked = writer.check();
        out.array(2);
        out.bulk(itoa::Buffer::new().format(cursor).as_bytes());
        out.append(&items, checked);
    }
}

#[pymethods]
impl Keyspace {
    /// Give cursors a mark that is made from a random number.
    fn mark_cursors(&self, py: Python, random: u64) {
        self.state.get(py).cursor_mark.set(1 + random % (MARKS - 1));
    }
}
