//! An array as a ring buffer. The ring's size is not stored: it is taken to be the array's end.

use std::ops::ControlFlow;

use super::{Array, Item, Span};
use crate::types::{Limits, Type};
use crate::{Result, room};

impl Array {
    /// The array to write to in this one's place, if a ring of `size` needs it laid out anew.
    ///
    /// That is so if the ring shrinks, or grows after it has wrapped. The new one has the latest
    /// elements, back to the first gap, from index 0 and oldest first.
    #[inline]
    pub fn resized(&self, size: u64, limits: &Limits) -> Result<Option<Self>> {
        let end = self.end();
        let has_wrapped = (1..end).contains(&self.cursor);
        if size < end || (size > end && has_wrapped) {
            return self.unrolled(size, limits).map(Some);
        }
        Ok(None)
    }

    /// Write at the cursor, wrapping at `size`.
    #[inline]
    pub fn push_wrapping(&mut self, size: u64, item: Item, limits: &Limits) {
        let index = if self.cursor < size { self.cursor } else { self.cursor % size };
        self.set(index, item, limits);
        self.cursor = index + 1;
    }

    /// The spans that make up the `count` indexes before the cursor, or as many as there are
    /// elements. If the cursor is 0, they are those before the end.
    pub fn latest(&self, count: u64, newest_first: bool) -> impl Iterator<Item = Span> + use<> {
        let newest = if self.cursor == 0 { self.end() } else { self.cursor } - 1;
        self.back_from(newest, count, newest_first)
    }

    fn back_from(
        &self,
        newest: u64,
        count: u64,
        is_reversed: bool,
    ) -> impl Iterator<Item = Span> + use<> {
        let count = count.min(self.len as u64);
        let back = |high: u64, width: u64| Span { low: high + 1 - width, high, is_reversed };
        let recent = count.min(newest + 1);
        let mut spans = [
            (count > recent).then(|| back(self.end() - 1, count - recent)),
            (recent > 0).then(|| back(newest, recent)),
        ];
        if is_reversed {
            spans.reverse();
        }
        spans.into_iter().flatten()
    }

    #[cold]
    fn unrolled(&self, size: u64, limits: &Limits) -> Result<Self> {
        let end = self.end();
        let newest = self.cursor.checked_sub(1).map_or(end - 1, |latest| latest % end);
        let (mut kept, mut bytes) = (0, 0);
        for span in self.back_from(newest, size, true) {
            let mut unbroken = 0;
            self.scan(span, |index, item| {
                if index != span.high - unbroken {
                    return ControlFlow::Break(());
                }
                unbroken += 1;
                bytes += 16 + if let Item::Bytes(text) = item { 2 * text.len() } else { 0 };
                ControlFlow::Continue(())
            });
            kept += unbroken;
            if unbroken < span.width() {
                break;
            }
        }
        room::claim(bytes.min(2 * self.heap_size()))?;
        let mut ring = Self::new(limits);
        for span in self.back_from(newest, kept, false) {
            self.each_item(span, |item| ring.push_wrapping(size, item, limits));
        }
        Ok(ring)
    }
}
