//! Following selectors through a document, depth first.
//!
//! Unions, descents and filters within filters each multiply the work, so a short path could ask for
//! any amount. A walk therefore counts its steps, and has an allowance that grows with the document.

use std::ops::ControlFlow::{self, Break, Continue};

use super::filter::{Anchor, Pattern};
use super::{Matches, STEPS_A_MATCH, Selector};
use crate::structures::SmallBytes;
use crate::types::json::{Array, JsonRef, Location, Step, deeper};
use crate::{Error, Result, room};

const STEPS_FOR_ANY_DOCUMENT: usize = 20_000_000;
const STEPS_A_STORED_BYTE: usize = 16;
/// Reading so many bytes counts as a step.
pub const BYTES_A_STEP: usize = 16;
const TOO_COSTLY: Error =
    Error::new("ERR the path takes too many steps for a document of this size");

pub struct Walk {
    steps_left: usize,
    /// The last pattern that a filter took from the document, with its text.
    pub last_pattern: Option<Box<(SmallBytes, Pattern)>>,
}

/// The way from the root to a value, backwards.
pub enum Trail<'a> {
    Root,
    Name(&'a Trail<'a>, &'a [u8]),
    Index(&'a Trail<'a>, usize),
}

type Flow = Result<ControlFlow<()>>;
pub type Visit<'v, 'a> = &'v mut dyn FnMut(&mut Walk, JsonRef<'a>, &Trail) -> Flow;

/// As `?`, and also returns once the visitor has seen enough.
macro_rules! go_on {
    ($flow:expr) => {
        if $flow?.is_break() {
            return Ok(Break(()));
        }
    };
}

impl Walk {
    #[inline]
    pub fn limited_for(root: JsonRef) -> Self {
        let steps_left = root.size().saturating_mul(STEPS_A_STORED_BYTE);
        Self { steps_left: steps_left.saturating_add(STEPS_FOR_ANY_DOCUMENT), last_pattern: None }
    }

    pub fn unlimited() -> Self {
        Self { steps_left: usize::MAX, last_pattern: None }
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        match self.steps_left.checked_sub(steps) {
            Some(left) => self.steps_left = left,
            None => return Err(TOO_COSTLY),
        }
        Ok(())
    }

    #[inline]
    pub fn run<'a>(
        &mut self,
        selectors: &[Selector],
        root: JsonRef<'a>,
        visit: Visit<'_, 'a>,
    ) -> Result<()> {
        Course { walk: self, anchor: Anchor::new(root), visit }
            .follow(selectors, root, &Trail::Root)
            .map(drop)
    }

    #[inline]
    pub fn first<'a>(
        &mut self,
        selectors: &[Selector],
        root: JsonRef<'a>,
    ) -> Result<Option<JsonRef<'a>>> {
        let mut first = None;
        self.run(selectors, root, &mut |_, value, _| {
            first = Some(value);
            Ok(Break(()))
        })?;
        Ok(first)
    }

    #[inline]
    pub fn collect<'a>(
        &mut self,
        selectors: &[Selector],
        root: JsonRef<'a>,
    ) -> Result<Matches<'a>> {
        let mut matches = Matches::new();
        self.run(selectors, root, &mut |walk, value, _| {
            walk.spend(STEPS_A_MATCH)?;
            if matches.len() == matches.capacity() {
                room::fits(2 * size_of_val(&*matches))?;
            }
            matches.push(value);
            Ok(Continue(()))
        })?;
        Ok(matches)
    }

    pub fn location(&mut self, mut trail: &Trail) -> Result<Location> {
        let (mut location, mut size) = (Location::default(), 0);
        loop {
            let step;
            (trail, step) = match *trail {
                Trail::Root => break,
                Trail::Index(parent, index) => (parent, Step::Index(index)),
                Trail::Name(parent, name) => {
                    size += name.len();
                    (parent, Step::Name(SmallBytes::new(name)))
                }
            };
            size += size_of::<Step>();
            location.0.push(step);
        }
        location.0.reverse();
        self.spend(size / BYTES_A_STEP).and(room::borrow(size)).map(|()| location)
    }
}

/// One path's part in a walk. A filter's queries each have their own.
struct Course<'w, 'a> {
    walk: &'w mut Walk,
    anchor: Anchor<'a>,
    visit: Visit<'w, 'a>,
}

impl<'a> Course<'_, 'a> {
    #[inline]
    fn follow(&mut self, selectors: &[Selector], value: JsonRef<'a>, trail: &Trail) -> Flow {
        self.walk.spend(1)?;
        match (selectors, value) {
            ([], _) => (self.visit)(self.walk, value, trail),
            (_, JsonRef::Array(_) | JsonRef::Object(_)) => {
                deeper(|| self.enter(selectors, value, trail))
            }
            _ => Ok(Continue(())),
        }
    }

    fn enter(&mut self, selectors: &[Selector], value: JsonRef<'a>, trail: &Trail) -> Flow {
        let rest = &selectors[1..];
        match (&selectors[0], value) {
            (Selector::Names(names), JsonRef::Object(object)) => {
                let searched = object.as_packed().map_or(0, <[u8]>::len);
                for name in names {
                    self.walk.spend(1 + (searched + name.len()) / BYTES_A_STEP)?;
                    if let Some(member) = object.get(name) {
                        go_on!(self.follow(rest, member, &Trail::Name(trail, name)));
                    }
                }
            }
            (Selector::Indexes(indexes), JsonRef::Array(array)) => {
                for index in indexes.iter().map(|&index| position(index, array)) {
                    self.walk.spend(cost_of_seeking(array))?;
                    if let Some(element) = array.get(index) {
                        go_on!(self.follow(rest, element, &Trail::Index(trail, index)));
                    }
                }
            }
            (&Selector::Slice { start, end, step }, JsonRef::Array(array)) => {
                let range = position(start, array)..position(end, array);
                self.walk.spend(cost_of_seeking(array) + range.len())?;
                for (index, element) in
                    range.clone().zip(array.iter_from(range.start)).step_by(step)
                {
                    go_on!(self.follow(rest, element, &Trail::Index(trail, index)));
                }
            }
            (Selector::Children, _) => {
                return each_child(value, trail, |child, trail| self.follow(rest, child, trail));
            }
            (Selector::Descent, _) => {
                go_on!(self.follow(rest, value, trail));
                if value.as_array().and_then(Array::cell).is_none() {
                    return each_child(value, trail, |child, trail| {
                        self.follow(selectors, child, trail)
                    });
                }
            }
            (Selector::Filter(filter), _) => {
                return each_child(value, trail, |child, trail| {
                    match filter.accepts(self.walk, child, &mut self.anchor)? {
                        true => self.follow(rest, child, trail),
                        false => Ok(Continue(())),
                    }
                });
            }
            _ => {}
        }
        Ok(Continue(()))
    }
}

#[inline]
fn each_child<'a>(
    value: JsonRef<'a>,
    trail: &Trail,
    mut visit: impl FnMut(JsonRef<'a>, &Trail) -> Flow,
) -> Flow {
    if let JsonRef::Array(array) = value {
        for (index, element) in array.iter().enumerate() {
            go_on!(visit(element, &Trail::Index(trail, index)));
        }
    } else if let JsonRef::Object(object) = value {
        for (name, member) in object.iter() {
            go_on!(visit(member, &Trail::Name(trail, name)));
        }
    }
    Ok(Continue(()))
}

/// In Redis an index before the start selects the first element, while one past the end selects none.
#[inline]
fn position(index: i64, array: Array) -> usize {
    let len = array.len() as i64;
    (if index < 0 { index + len } else { index }).clamp(0, len) as usize
}

#[inline]
fn cost_of_seeking(array: Array) -> usize {
    let is_linear = array.as_packed().is_some() && array.cell().is_none();
    1 + if is_linear { array.len() / 4 } else { 0 }
}
