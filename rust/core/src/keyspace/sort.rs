//! SORT: ordering the members of a list, set or sorted set, and looking up keys named after them.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Db, Intent};
use crate::codec::numbers::parse_float;
use crate::structures::{Element, SmallBytes};
use crate::types::Type;
use crate::types::list::{End, List};
use crate::types::zset::{Expect, SortedSet, limited};
use crate::{Error, Result, room};

const NOT_NUMBERS: Error = Error::new("ERR One or more scores can't be converted into double");

pub struct Sort<'a> {
    pub order: SortOrder,
    pub descending: bool,
    /// The pattern of the weights; without one, members weigh themselves.
    pub by: Option<&'a [u8]>,
    /// The patterns of what is given for each member; without any, that is the member.
    pub get: &'a [&'a [u8]],
    /// An offset and a count, where a negative count is no limit.
    pub limit: (i64, i64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SortOrder {
    Stored,
    Numeric,
    Bytewise,
}

impl Sort<'_> {
    fn window(&self, len: usize) -> Range<usize> {
        limited(0..len, (self.limit.0.max(0), self.limit.1), false)
    }
}

impl Db<'_> {
    /// The sorted members of `key`, or what the `get` patterns find for each.
    pub fn sort(&mut self, key: &[u8], sort: &Sort) -> Result<Vec<Option<SmallBytes>>> {
        let mut members = self.members_to_sort(key, sort)?;
        if sort.order != SortOrder::Stored {
            members = self.ordered(members, sort)?;
        }
        if sort.get.is_empty() {
            return Ok(members.into_iter().map(Some).collect());
        }
        let pairs = members.iter().flat_map(|member| sort.get.iter().map(move |get| (get, member)));
        room::fits(members.len() * sort.get.len() * room::ITEM)?;
        pairs.map(|(pattern, member)| self.look_up(pattern, member)).collect()
    }

    /// Store what [`Self::sort`] gave as a list, with empty strings for what was not found.
    pub fn store_sorted(&mut self, key: &[u8], items: &[Option<SmallBytes>]) {
        let (mut list, limits) = (List::default(), self.limits());
        for item in items {
            list.push(End::Back, &[item.as_deref().unwrap_or_default()], &limits);
        }
        self.store(key, list, "sortstore");
        self.context.changes.dirty += items.len().saturating_sub(1) as u64;
    }

    /// All the members or, if they keep their stored order, those within the limit.
    fn members_to_sort(&mut self, key: &[u8], sort: &Sort) -> Result<Vec<SmallBytes>> {
        let Some(position) = self.find(key, Intent::Read) else { return Ok(Vec::new()) };
        let value = self.table.entry(position).value();
        let len = value.each_member(0..0, false, |_| {}).map(|()| value.len())?;
        let as_stored = sort.order == SortOrder::Stored;
        let window = if as_stored { sort.window(len) } else { 0..len };
        let reverse = as_stored && sort.descending;
        room::fits(window.len() * 2 * room::ITEM)?;
        let mut members = Ok(Vec::with_capacity(window.len()));
        let add = |member: Element| {
            if let Ok(copies) = &mut members {
                match copy(&member.bytes()) {
                    Ok(member) => copies.push(member),
                    Err(error) => members = Err(error),
                }
            }
        };
        value.each_member(window, reverse, add)?;
        // Redis leaves a sorted set a skiplist, which OBJECT ENCODING shows.
        if self
            .table
            .entry(position)
            .as_object()
            .is_ok_and(|zset: &SortedSet| zset.listpack().is_some())
        {
            let limits = self.limits();
            self.write_at::<SortedSet>(key, position)?.maintain(Expect(usize::MAX, &limits));
        }
        members
    }

    fn ordered(&mut self, members: Vec<SmallBytes>, sort: &Sort) -> Result<Vec<SmallBytes>> {
        let members = members.into_iter();
        Ok(match (sort.order, sort.by) {
            (SortOrder::Numeric, by) => {
                let weigh = |member: SmallBytes| {
                    let weight = match by {
                        Some(by) => {
                            self.look_up(by, &member)?.map_or(Some(0.0), |w| parse_float(&w))
                        }
                        None => parse_float(&member),
                    };
                    Ok((weight.ok_or(NOT_NUMBERS)?, member))
                };
                let rows = members.map(weigh).collect::<Result<_>>()?;
                arrange(rows, sort, |a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal))
            }
            (_, None) => arrange(members.map(|member| ((), member)).collect(), sort, Ord::cmp),
            (_, Some(by)) => {
                // Members of equal weight keep their stored order, in either direction.
                let weigh = |(place, member): (usize, SmallBytes)| {
                    let place = if sort.descending { !place } else { place };
                    Ok(((self.look_up(by, &member)?, place), member))
                };
                arrange(members.enumerate().map(weigh).collect::<Result<_>>()?, sort, Ord::cmp)
            }
        })
    }

    /// The string, or with `->` the hash field, that a pattern names once its first `*` is replaced
    /// with `member`. The pattern `#` is the member itself.
    fn look_up(&mut self, pattern: &[u8], member: &[u8]) -> Result<Option<SmallBytes>> {
        self.find_named(pattern, member).transpose()
    }

    fn find_named(&mut self, pattern: &[u8], member: &[u8]) -> Option<Result<SmallBytes>> {
        if pattern == b"#" {
            return Some(copy(member));
        }
        let (prefix, rest) = pattern.split_at(memchr::memchr(b'*', pattern)?);
        let arrow = rest.windows(2).position(|pair| pair == b"->").filter(|at| at + 2 < rest.len());
        let key = [prefix, member, &rest[1..arrow.unwrap_or(rest.len())]].concat();
        let Some(name) = arrow.map(|at| &rest[at + 2..]) else {
            return Some(
                self.string(&key, Intent::Read).ok()??.joined().and_then(|bytes| copy(&bytes)),
            );
        };
        let now = self.field_time();
        let field = self.read_field(&key, name).ok()??.get(name)?;
        field.is_live(now).then(|| copy(&field.value.bytes()))
    }
}

#[inline]
fn copy(bytes: &[u8]) -> Result<SmallBytes> {
    room::borrow(bytes.len()).map(|()| SmallBytes::new(bytes))
}

/// The members within the limit, in order. Those outside it are only set aside, not sorted.
fn arrange<W>(
    mut rows: Vec<(W, SmallBytes)>,
    sort: &Sort,
    ascending: impl Fn(&(W, SmallBytes), &(W, SmallBytes)) -> Ordering,
) -> Vec<SmallBytes> {
    let compare = |a: &_, b: &_| if sort.descending { ascending(b, a) } else { ascending(a, b) };
    let window = sort.window(rows.len());
    if window.is_empty() {
        return Vec::new();
    }
    if window.end < rows.len() {
        rows.select_nth_unstable_by(window.end, compare);
        rows.truncate(window.end);
    }
    if window.start > 0 {
        rows.select_nth_unstable_by(window.start, compare);
    }
    rows[window.start..].sort_unstable_by(compare);
    rows.drain(window).map(|(_, member)| member).collect()
}
