//! Changes to streams, recorded as commands that give the same stream at any later time. A peer whose
//! nodes have another size still gets the same entries, history and groups.
//!
//! Redis and Valkey both have these commands, but for XTRIM's ACKED and those for idempotent
//! producers. Where no command says what happened, which takes XSETID or a count past 63 bits, the
//! stream is recorded whole.

use itoa::Buffer;
use russet_core::keyspace::Write;
use russet_core::types::stream::{Changes, Removal, Retention, Stream, StreamId};

use super::producers::Request;

pub struct Recorder<'a, 'w> {
    stream: &'a mut Write<'w, Stream>,
    key: &'a [u8],
}

impl<'a, 'w> Recorder<'a, 'w> {
    /// `None` while there is no append-only log and no replica.
    pub fn of(stream: &'a mut Write<'w, Stream>, key: &'a [u8]) -> Option<Self> {
        stream.is_recorded().then_some(Self { stream, key })
    }

    /// A request is recorded apart. Given `XADD … IDMP`, Redis would drop the entry if it still had
    /// a record that has expired here, as it does all through the replay of a log.
    pub fn addition(
        &mut self,
        entry: StreamId,
        words: &[&[u8]],
        request: Option<Request>,
        removal: &Removal,
    ) {
        let (id, mut digits) = (entry.text(), Buffer::new());
        if request.is_some() || removal.trimmed == 0 || self.needs_threshold(removal) {
            self.record(&[&[b"XADD", self.key, &id], words].concat());
            if let Some(request) = request {
                self.request(request, entry);
            }
            return self.trim(removal);
        }
        let kept = digits.format(self.stream.entries.len() + removal.deleted.len()).as_bytes();
        self.record(&[&[b"XADD", self.key, b"MAXLEN", b"=", kept, &id], words].concat());
        self.trim_of_gaps(removal);
    }

    /// The first is preceded by the retention, since a peer's settings may give another.
    pub fn request(&mut self, (producer, request): Request, entry: StreamId) {
        if self.stream.producers.added == 1 {
            self.retention();
        }
        self.record(&[b"XIDMPRECORD", self.key, producer, request, &entry.text()]);
    }

    /// An XADD that only counts a duplicate. Its ID is too low to add an entry, even on a peer whose
    /// record has expired.
    pub fn repeat(&mut self, (producer, request): Request) {
        match self.stream.entries.history.last_id {
            StreamId::MIN => self.stream.record_rebuilding(),
            id => {
                self.record(&[b"XADD", self.key, b"IDMP", producer, request, &id.text(), b"", b""])
            }
        }
    }

    pub fn retention(&mut self) {
        let Retention { seconds, requests } = self.stream.producers.retention();
        let [seconds, requests] = [seconds, requests].map(|number| number.to_string().into_bytes());
        self.record(&[
            b"XCFGSET",
            self.key,
            b"IDMP-DURATION",
            &seconds,
            b"IDMP-MAXSIZE",
            &requests,
        ]);
    }

    /// After a trim to a threshold, the other commands find entries left only on a peer that lacks
    /// ACKED, or whose nodes end elsewhere.
    pub fn trim(&mut self, removal: &Removal) {
        if self.needs_threshold(removal) {
            let Some(least) = removal.reach.next().filter(|_| !removal.met_disorder) else {
                return self.stream.record_rebuilding();
            };
            let has_spared = self.stream.entries.first().is_some_and(|first| first.id < least);
            let rule: &[&[u8]] = if has_spared { &[b"ACKED"] } else { &[] };
            self.record(&[&[b"XTRIM", self.key, b"MINID", b"=", &least.text()], rule].concat());
        }
        if removal.trimmed > 0 {
            let kept = (self.stream.entries.len() + removal.deleted.len()).to_string();
            self.record(&[b"XTRIM", self.key, b"MAXLEN", b"=", kept.as_bytes()]);
        }
        self.trim_of_gaps(removal);
    }

    pub fn deletion(&mut self, removal: &Removal) {
        for run in removal.released.chunk_by(|a, b| a.0 == b.0) {
            self.acknowledgement(&run[0].0, &run.iter().map(|(_, id)| *id).collect::<Vec<_>>());
        }
        self.with_ids(&[b"XDEL", self.key], &removal.deleted);
    }

    pub fn acknowledgement(&mut self, group: &[u8], ids: &[StreamId]) {
        self.with_ids(&[b"XACK", self.key, group], ids);
    }

    pub fn delivery(&mut self, group: &[u8], consumer: &[u8], changes: &Changes) {
        let read = changes.position.and_then(|(_, read)| read);
        let mut counts = changes.assigned.iter().map(|&(_, _, deliveries)| deliveries).chain(read);
        if counts.any(|count| i64::try_from(count).is_err()) {
            return self.stream.record_rebuilding();
        }
        if changes.consumer_is_new && changes.assigned.is_empty() {
            self.record(&[b"XGROUP", b"CREATECONSUMER", self.key, group, consumer]);
        }
        for &(id, delivered_at, deliveries) in &changes.assigned {
            let (id, mut time, mut count) = (id.text(), Buffer::new(), Buffer::new());
            let time = time.format(delivered_at).as_bytes();
            let count = count.format(deliveries).as_bytes();
            #[rustfmt::skip]
            self.record(&[
                b"XCLAIM", self.key, group, consumer, b"0", &id,
                b"TIME", time, b"RETRYCOUNT", count, b"FORCE", b"JUSTID",
            ]);
        }
        self.acknowledgement(group, &changes.dropped);
        if let Some((last_id, entries_read)) = changes.position {
            // A group can count more entries than were added, but XGROUP sets no count that high.
            let added = self.stream.entries.history.entries_added;
            let excess = entries_read.filter(|&read| read > added);
            excess.inspect(|&read| self.entries_added(read));
            self.position(b"SETID", group, last_id, entries_read, &[]);
            excess.inspect(|_| self.entries_added(added));
        }
    }

    /// `subcommand` is that of XGROUP which puts a group at an ID.
    pub fn position(
        &mut self,
        subcommand: &[u8],
        group: &[u8],
        last_id: StreamId,
        entries_read: Option<u64>,
        options: &[&[u8]],
    ) {
        let (id, mut digits) = (last_id.text(), Buffer::new());
        let read = entries_read.map_or(-1, |read| read.try_into().unwrap_or(i64::MAX));
        let read = digits.format(read).as_bytes();
        let words = [b"XGROUP", subcommand, self.key, group, &id, b"ENTRIESREAD", read];
        self.record(&[&words, options].concat());
    }

    fn entries_added(&mut self, count: u64) {
        let (last, count) = (self.stream.entries.history.last_id.text(), count.to_string());
        self.record(&[b"XSETID", self.key, &last, b"ENTRIESADDED", count.as_bytes()]);
    }

    /// Whether a length and XDEL would give other nodes, or raise a greatest deleted ID of `0-0`,
    /// which XSETID cannot set again.
    fn needs_threshold(&self, removal: &Removal) -> bool {
        let deleted = self.stream.entries.history.max_deleted_id;
        removal.met_empty_node || (!removal.deleted.is_empty() && deleted == StreamId::MIN)
    }

    /// The rest of a trim. XDEL raises the greatest deleted ID, which a trim leaves alone.
    fn trim_of_gaps(&mut self, removal: &Removal) {
        self.deletion(removal);
        let history = self.stream.entries.history;
        if !removal.deleted.is_empty() && history.max_deleted_id != StreamId::MIN {
            let (last, deleted) = (history.last_id.text(), history.max_deleted_id.text());
            self.record(&[b"XSETID", self.key, &last, b"MAXDELETEDID", &deleted]);
        }
    }

    fn with_ids(&mut self, head: &[&[u8]], ids: &[StreamId]) {
        if !ids.is_empty() {
            let texts: Vec<_> = ids.iter().map(|id| id.text()).collect();
            let words = head.iter().copied().chain(texts.iter().map(|text| &**text));
            self.record(&words.collect::<Vec<_>>());
        }
    }

    fn record(&mut self, command: &[&[u8]]) {
        self.stream.record_instead(command);
    }
}
