//! Changes to streams, told as commands that give the same result at any later time, on any
//! version of Redis or Valkey and whatever the size of its nodes.

use itoa::Buffer;
use russet_core::keyspace::Write;
use russet_core::types::stream::{Changes, Removal, Stream, StreamId};

pub struct Recorder<'a, 'w> {
    stream: &'a mut Write<'w, Stream>,
    key: &'a [u8],
}

impl<'a, 'w> Recorder<'a, 'w> {
    /// `None` while nobody listens to effects.
    pub fn of(stream: &'a mut Write<'w, Stream>, key: &'a [u8], enabled: bool) -> Option<Self> {
        enabled.then_some(Self { stream, key })
    }

    pub fn addition(&mut self, id: StreamId, words: &[&[u8]], removal: &Removal) {
        let (id, mut digits) = (id.text(), Buffer::new());
        let kept = digits.format(self.stream.log.len() + removal.deleted.len()).as_bytes();
        let trim: &[&[u8]] = if removal.trimmed > 0 { &[b"MAXLEN", b"=", kept] } else { &[] };
        self.record(&[&[b"XADD", self.key], trim, &[&id], words].concat());
        self.trim_of_gaps(removal);
    }

    pub fn trim(&mut self, removal: &Removal) {
        if removal.trimmed > 0 {
            let kept = (self.stream.log.len() + removal.deleted.len()).to_string();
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

    pub fn visit(&mut self, group: &[u8], consumer: &[u8], changes: &Changes) {
        if changes.consumer_is_new && changes.assigned.is_empty() {
            self.record(&[b"XGROUP", b"CREATECONSUMER", self.key, group, consumer]);
        }
        for &(id, delivered_at, deliveries) in &changes.assigned {
            let (id, mut time, mut count) = (id.text(), Buffer::new(), Buffer::new());
            let time = time.format(delivered_at).as_bytes();
            let count = count.format(deliveries.min(i64::MAX as u64)).as_bytes();
            #[rustfmt::skip]
            self.record(&[
                b"XCLAIM", self.key, group, consumer, b"0", &id,
                b"TIME", time, b"RETRYCOUNT", count, b"FORCE", b"JUSTID",
            ]);
        }
        self.acknowledgement(group, &changes.dropped);
        if let Some((last_id, entries_read)) = changes.position {
            self.position(b"SETID", group, last_id, entries_read, &[]);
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

    /// The rest of a trim. XDEL raises the greatest deleted ID, which a trim leaves alone.
    fn trim_of_gaps(&mut self, removal: &Removal) {
        self.deletion(removal);
        let history = self.stream.log.history;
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
