//! The one stream of commands that the append-only log and the replicas receive.
//!
//! Effects gather until [`Effects::commit`], which ends a unit: a command, a transaction or a
//! script. A unit of several effects is wrapped in MULTI and EXEC, so that it is replayed whole.
//!
//! A script may withhold its writes from some listeners. Such effects lie in the same stream, and
//! offsets count them, but a list beside it says whom their bytes are for. That list is usually
//! empty, and then every listener gets the same bytes.

use std::ops::Range;

use super::audience::{Audience, Restriction, Units};
use crate::codec::resp::write_request;
use crate::{Error, Result, room};

const LARGEST_KEPT_BUFFER: usize = 1 << 20;
/// Room for what is added to a unit's effects: SELECT, MULTI, a short receipt and a checksum.
const FRAMING: usize = 1 << 10;
const MULTI: &[u8] = b"*1\r\n$5\r\nMULTI\r\n";

#[derive(Default)]
pub struct Effects {
    /// Whether the running command has said what it did, and so is not recorded as it was sent.
    pub replaced: bool,
    /// Who does not hear of the running script's commands. All hear of what expires meanwhile.
    pub withheld_from: Audience,
    has_withheld: bool,
    enabled: bool,
    /// Who is not listening.
    absent: Audience,
    stream: Vec<u8>,
    /// The parts of `stream` that are not for every listener, in order.
    restrictions: Vec<Restriction>,
    /// The bytes of `stream` that belong to committed units.
    committed: usize,
    /// Where the open unit's first effect starts, after any SELECT.
    unit_start: usize,
    unit_len: usize,
    /// Who hears of any effect of the open unit.
    unit_audience: Audience,
    /// Who hears of one that is not an expiry or an eviction.
    written_to: Audience,
    /// The latest database, and who has been told of it.
    selected: (usize, Audience),
    /// The bytes of commands' own effects for replicas since [`Self::take_recorded_size`].
    recorded_size: usize,
    /// How many bytes have ever been committed.
    offset: u64,
}

impl Effects {
    /// Nothing is kept while nobody listens.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    pub fn set_enabled(&mut self, enabled: bool) {
        self.enabled = enabled;
    }

    pub fn set_listeners(&mut self, listeners: Audience) {
        self.enabled = listeners != Audience::NONE;
        self.absent = Audience::ALL - listeners;
        self.forget_selection();
    }

    #[inline]
    pub fn listeners(&self) -> Audience {
        Audience::ALL - self.absent
    }

    /// Whether a write has ever been withheld, so that memory, the log and the replicas may differ.
    pub fn has_withheld(&self) -> bool {
        self.has_withheld
    }

    /// Make the next effect name its database, for a listener that joins here.
    pub fn forget_selection(&mut self) {
        self.selected.1 = Audience::NONE;
    }

    /// Make sure that about so many bytes can be recorded. Due before the change that they record.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        let bytes = bytes + FRAMING;
        let has_room = !self.enabled || self.stream.capacity() - self.stream.len() >= bytes;
        if has_room { Ok(()) } else { self.grow(bytes) }
    }

    /// Python takes copies of the stream, for the replicas and their backlog.
    fn grow(&mut self, bytes: usize) -> Result<()> {
        let size = (self.stream.len() + bytes).max(2 * self.stream.capacity());
        if size > 1 << 20 && !room::system_has(2 * size) {
            return Err(Error::NO_MEMORY);
        }
        room::reserve(&mut self.stream, bytes)
    }

    #[inline]
    pub fn record(&mut self, db: usize, command: &[impl AsRef<[u8]>]) {
        if !self.enabled {
            return;
        }
        self.has_withheld |= self.withheld_from != Audience::NONE;
        let audience = self.listeners() - self.withheld_from;
        if audience != Audience::NONE {
            self.written_to |= audience;
            let size = self.record_for(audience, db, command);
            self.recorded_size += if audience.includes(Audience::REPLICAS) { size } else { 0 };
        }
    }

    /// Record an expiry or an eviction, which is no command's doing.
    #[inline]
    pub fn record_unasked(&mut self, db: usize, command: &[impl AsRef<[u8]>]) {
        if self.enabled {
            self.record_for(self.listeners(), db, command);
        }
    }

    /// Gives the size of the effect, without any SELECT.
    #[inline]
    fn record_for(&mut self, audience: Audience, db: usize, command: &[impl AsRef<[u8]>]) -> usize {
        if self.selected.0 != db || !self.selected.1.includes(audience) {
            self.select(audience, db);
        }
        if self.unit_len == 0 {
            self.unit_start = self.stream.len();
        }
        self.unit_len += 1;
        self.unit_audience |= audience;
        self.write_for(audience, |stream| write_request(stream, command))
    }

    /// The bytes that commands have recorded for replicas since the last call.
    pub fn take_recorded_size(&mut self) -> usize {
        std::mem::take(&mut self.recorded_size)
    }

    fn select(&mut self, audience: Audience, db: usize) {
        let told = if self.selected.0 == db { self.selected.1 } else { Audience::NONE };
        self.selected = (db, told | audience);
        self.write_for(audience - told, |stream| {
            write_request(stream, &["SELECT", itoa::Buffer::new().format(db)]);
        });
    }

    #[inline]
    fn write_for(&mut self, audience: Audience, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        let start = self.stream.len();
        write(&mut self.stream);
        self.restrict(start..self.stream.len(), audience);
        self.stream.len() - start
    }

    #[inline]
    fn restrict(&mut self, bytes: Range<usize>, audience: Audience) {
        if audience != self.listeners() {
            let place = self.restrictions_before(bytes.start);
            self.restrictions.insert(place, Restriction { bytes, audience });
        }
    }

    #[inline]
    fn restrictions_before(&self, position: usize) -> usize {
        self.restrictions.partition_point(|restriction| restriction.bytes.start < position)
    }

    /// Of all that has not been handed over, the open unit included.
    pub fn size(&self) -> usize {
        self.stream.len()
    }

    /// Whether the log hears of an effect of the open unit, other than expiry and eviction.
    #[inline]
    pub fn has_written(&self) -> bool {
        self.written_to.includes(Audience::LOG)
    }

    /// Add lines that start with `#` to the open unit, if it has written, and say whether it has.
    /// A log keeps them; a replica must not get them.
    pub fn annotate(&mut self, write_lines: impl FnOnce(&mut Vec<u8>)) -> bool {
        if self.has_written() {
            self.unit_len += 1;
            self.write_for(self.unit_audience, write_lines);
        }
        self.has_written()
    }

    /// End the open unit, and say whether it wrote for any listener.
    #[inline]
    pub fn commit(&mut self) -> bool {
        match std::mem::take(&mut self.unit_len) {
            0 => return false,
            1 => {}
            _ => self.wrap(),
        }
        self.offset += (self.stream.len() - self.committed) as u64;
        self.committed = self.stream.len();
        self.unit_audience = Audience::NONE;
        std::mem::take(&mut self.written_to) != Audience::NONE
    }

    /// Put MULTI and EXEC around the open unit, for those who hear of any of it.
    fn wrap(&mut self) {
        let (start, audience) = (self.unit_start, self.unit_audience);
        self.stream.splice(start..start, MULTI.iter().copied());
        let first_moved = self.restrictions_before(start);
        for Restriction { bytes, .. } in &mut self.restrictions[first_moved..] {
            *bytes = bytes.start + MULTI.len()..bytes.end + MULTI.len();
        }
        self.restrict(start..start + MULTI.len(), audience);
        self.write_for(audience, |stream| write_request(stream, &["EXEC"]));
    }

    /// End the open unit, whose effects do not depend on each other: expiries and evictions.
    #[inline]
    pub fn commit_unwrapped(&mut self) {
        self.unit_len = self.unit_len.min(1);
        self.commit();
    }

    /// Forget the open unit, which must not be replayed: it is half of a script.
    pub fn discard_open_unit(&mut self) {
        self.stream.truncate(self.committed);
        self.restrictions.truncate(self.restrictions_before(self.committed));
        (self.unit_len, self.unit_audience, self.written_to) = (0, Audience::NONE, Audience::NONE);
        self.forget_selection();
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The committed bytes that have not been handed over, whomever they are for.
    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.stream[..self.committed]
    }

    /// Hand them over. Give the buffer to [`Self::reuse`] afterwards.
    #[inline]
    pub fn take_pending(&mut self) -> Units {
        let end = std::mem::take(&mut self.committed);
        let open = self.stream.split_off(end);
        self.unit_start = self.unit_start.saturating_sub(end);
        let restrictions =
            if self.restrictions.is_empty() { Vec::new() } else { self.take_restrictions(end) };
        Units::new(std::mem::replace(&mut self.stream, open), restrictions)
    }

    #[cold]
    fn take_restrictions(&mut self, end: usize) -> Vec<Restriction> {
        let mut open = self.restrictions.split_off(self.restrictions_before(end));
        for Restriction { bytes, .. } in &mut open {
            *bytes = bytes.start - end..bytes.end - end;
        }
        std::mem::replace(&mut self.restrictions, open)
    }

    #[inline]
    pub fn reuse(&mut self, mut buffer: Vec<u8>) {
        if self.stream.is_empty() && buffer.capacity() <= LARGEST_KEPT_BUFFER {
            buffer.clear();
            self.stream = buffer;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    fn stream_of(lines: &[&str]) -> Vec<u8> {
        let mut stream = Vec::new();
        for line in lines {
            write_request(&mut stream, &line.split(' ').collect::<Vec<_>>());
        }
        stream
    }

    #[test]
    fn only_a_unit_of_several_effects_is_wrapped() {
        let mut effects = Effects { enabled: true, ..Effects::default() };
        effects.record(0, &["a"]);
        effects.commit();
        effects.record(1, &["b"]);
        effects.record(1, &["c"]);
        effects.commit();
        effects.record(1, &["uncommitted"]);
        let expected = ["SELECT 0", "a", "SELECT 1", "MULTI", "b", "c", "EXEC"];
        assert_eq!(effects.pending(), stream_of(&expected));
    }

    #[test]
    fn a_listener_that_hears_of_no_effect_gets_no_byte() {
        let mut effects = Effects { withheld_from: Audience::LOG, ..Effects::default() };
        effects.set_listeners(Audience::LOG | Audience::REPLICAS);
        effects.record(3, &["a"]);
        effects.record(4, &["b"]);
        assert!(!effects.annotate(|_| unreachable!()));
        assert!(effects.commit());
        let units = effects.take_pending();
        let heard = units.pieces_for(Audience::REPLICAS).collect::<Vec<_>>().concat();
        assert_eq!(heard, stream_of(&["SELECT 3", "MULTI", "a", "SELECT 4", "b", "EXEC"]));
        assert_eq!(units.into_bytes_for(Audience::LOG), b"");
    }

    type Unit = Vec<(usize, String)>;

    /// The units that a listener would run, each as its commands with their databases.
    fn replay(stream: &[u8]) -> Vec<Unit> {
        let text = str::from_utf8(stream).unwrap();
        let mut words = text.lines().filter(|line| !line.starts_with(['*', '$']));
        let (mut units, mut open, mut db) = (Vec::new(), None::<Unit>, usize::MAX);
        while let Some(word) = words.next() {
            match (word, &mut open) {
                ("SELECT", _) => db = words.next().unwrap().parse().unwrap(),
                ("MULTI", None) => open = Some(Vec::new()),
                ("EXEC", Some(_)) => units.extend(open.take()),
                (_, Some(unit)) => unit.push((db, word.into())),
                (_, None) => units.push(vec![(db, word.into())]),
            }
        }
        assert_eq!(open, None);
        units
    }

    #[test]
    fn each_listener_gets_its_own_effects_in_whole_units() {
        let listeners = [Audience::LOG, Audience::REPLICAS, Audience::MIRROR];
        let (mut effects, mut rng) = (Effects::default(), Rng::with_seed(5));
        effects.set_listeners(Audience::ALL);
        let mut streams = listeners.map(|_| Vec::new());
        let mut expected = listeners.map(|_| Vec::<Unit>::new());
        let mut open = listeners.map(|_| Unit::new());
        for step in 0..20_000 {
            match if step < 19_998 { rng.u32(..20) } else { step - 19_998 } {
                0 | 3..=6 => {
                    effects.commit();
                    for (units, unit) in expected.iter_mut().zip(&mut open) {
                        units.extend(Some(std::mem::take(unit)).filter(|unit| !unit.is_empty()));
                    }
                }
                1 | 7 => {
                    let units = effects.take_pending();
                    for (stream, &listener) in streams.iter_mut().zip(&listeners).skip(1) {
                        stream.extend(units.pieces_for(listener).flatten());
                    }
                    streams[0].extend(units.into_bytes_for(Audience::LOG));
                }
                2 => {
                    effects.discard_open_unit();
                    open.iter_mut().for_each(Vec::clear);
                }
                _ => {
                    let chosen = listeners.into_iter().filter(|_| rng.u32(..3) == 0);
                    effects.withheld_from = chosen.fold(Audience::NONE, |all, one| all | one);
                    let db = rng.usize(..2);
                    effects.record(db, &[step.to_string()]);
                    for (unit, &listener) in open.iter_mut().zip(&listeners) {
                        if !effects.withheld_from.includes(listener) {
                            unit.push((db, step.to_string()));
                        }
                    }
                }
            }
        }
        assert_eq!(streams.map(|stream| replay(&stream)), expected);
    }
}
