//! Reading a range of indexes, upwards or downwards, in time that follows the elements in it.

use std::ops::ControlFlow;

use super::node::Elements;
use super::{Array, Item};

/// The indexes from one to another, both included.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub low: u64,
    pub high: u64,
    pub is_reversed: bool,
}

impl Span {
    #[inline]
    pub fn new(start: u64, end: u64) -> Self {
        Self { low: start.min(end), high: start.max(end), is_reversed: start > end }
    }

    /// How many indexes it has.
    #[inline]
    pub fn width(self) -> u64 {
        self.high - self.low + 1
    }
}

impl Array {
    /// Visit the elements in a span, each after its index, until `visit` breaks.
    #[inline]
    pub fn scan<'a>(&'a self, span: Span, mut visit: impl FnMut(u64, Item<'a>) -> ControlFlow<()>) {
        for (_, mut elements) in self.pieces(span) {
            while let Some((index, item)) =
                if span.is_reversed { elements.next_back() } else { elements.next() }
            {
                if visit(index, item).is_break() {
                    return;
                }
            }
        }
    }

    /// Visit every index in a span, whether or not it has an element.
    #[inline]
    pub fn walk<'a>(&'a self, span: Span, mut visit: impl FnMut(Option<Item<'a>>)) {
        let mut visited = 0;
        self.scan(span, |index, item| {
            let before = if span.is_reversed { span.high - index } else { index - span.low };
            (visited..before).for_each(|_| visit(None));
            visit(Some(item));
            visited = before + 1;
            ControlFlow::Continue(())
        });
        (visited..span.width()).for_each(|_| visit(None));
    }

    /// How many elements a span has.
    pub fn count(&self, span: Span) -> usize {
        self.pieces(span).map(|(_, elements)| elements.len()).sum()
    }

    pub fn has_any(&self, span: Span) -> bool {
        self.pieces(span).next().is_some()
    }

    /// Visit the elements in a span, without their indexes.
    #[inline]
    pub(super) fn each_item<'a>(&'a self, span: Span, mut visit: impl FnMut(Item<'a>)) {
        for (_, elements) in self.pieces(span) {
            let mut items = elements.items();
            while let Some(item) = if span.is_reversed { items.next_back() } else { items.next() } {
                visit(item);
            }
        }
    }

    /// In the span's direction, the key of each node that has elements in it, and those elements.
    #[inline]
    pub(super) fn pieces(&self, span: Span) -> impl Iterator<Item = (u64, Elements<'_>)> {
        let Span { low, high, is_reversed } = span;
        let mut latest = None;
        let nodes = std::iter::from_fn(move || {
            let (key, node) = match (latest, is_reversed) {
                (None, true) => self.nodes.floor(high),
                (None, false) => self.nodes.floor(low).or_else(|| self.nodes.ceiling(low)),
                (Some((key, _)), true) => (key > low).then(|| self.nodes.floor(key - 1))?,
                (Some((_, true)), false) => None,
                (Some((key, _)), false) => self.nodes.ceiling(key + 1),
            }
            .filter(|&(key, _)| key <= high)?;
            latest = Some((key, node.is_block() && node.covers(key, high)));
            Some((key, node.elements(key, low, high)))
        });
        nodes.filter(|(_, elements)| elements.len() > 0)
    }
}
