//! Writing a snapshot, as RDB or as commands.

use std::io::{self, Write};

use super::payload::{
    self, COMMON_VERSION, FIELD_DEADLINE_VERSION, NEWEST_VERSION, VALKEY_VERSION,
};
use super::{FieldDeadlines, Writer, tag, value};
use crate::codec::log::checksum;
use crate::codec::resp::write_request;
use crate::keyspace::{Entry, Snapshot, TableSnapshot, Usage};
use crate::room;
use crate::structures::Element;
use crate::types::{Placement, ValueRef};

/// The aux field that gives the size of the commands after a snapshot, so that a cut shows.
const COMMANDS_AFTER: &[u8] = b"russet-commands-after";
/// About how many bytes of commands share a checksum.
const CHECKED_STRETCH: usize = 256 << 10;

/// Takes the words of one command.
pub type Emit<'a> = &'a mut dyn FnMut(&[&[u8]]);

/// A snapshot with everything else that goes into its file.
pub struct Image {
    pub snapshot: Snapshot,
    pub aux: Vec<(Vec<u8>, Vec<u8>)>,
    pub libraries: Vec<Vec<u8>>,
    pub compresses: bool,
    pub has_checksum: bool,
}

impl Image {
    /// Write an RDB file, and give the commands that set whatever deadlines it omits.
    ///
    /// `before_key` may stop it with an error.
    pub fn write_rdb(
        self,
        sink: &mut dyn Write,
        deadlines: FieldDeadlines,
        mut before_key: impl FnMut() -> io::Result<()>,
    ) -> io::Result<Vec<u8>> {
        let mut summed = Summed { sink, digest: crc_fast::Digest::new(super::CHECKSUM) };
        let mut writer = Writer::to(&mut summed, self.compresses);
        let (version, deadlines) = self.oldest_format(deadlines);
        self.write_head(&mut writer, version);
        let (mut commands, stamps) = (Vec::new(), self.snapshot.stamps);
        for table in self.snapshot.tables {
            writer.byte(tag::SELECT);
            writer.count(table.index);
            writer.byte(tag::TABLE_SIZES);
            writer.count(table.len);
            writer.count(table.volatile);
            let omits = deadlines == FieldDeadlines::Omitted && table.with_element_deadlines > 0;
            if omits {
                write_select(&mut commands, table.index);
            }
            table.try_for_each(|entry, deadline| {
                before_key()?;
                write_preface(&mut writer, deadline, stamps.usage_of(entry));
                let held = entry.value();
                writer.byte(held.tag(deadlines));
                writer.string(entry.key());
                value::write(&mut writer, entry.key(), held, deadlines);
                if omits {
                    held.emit_element_deadlines(entry.key(), &mut |words| {
                        write_request(&mut commands, words)
                    });
                }
                writer.check()
            })?;
        }
        self.snapshot.keyless.save(&mut writer, Placement::AfterKeys);
        if !commands.is_empty() {
            checksum::seal(&mut commands, 0);
            commands.splice(..0, checksum::START.iter().copied());
            write_aux(&mut writer, COMMANDS_AFTER, commands.len().to_string().as_bytes());
        }
        writer.byte(tag::END);
        writer.finish()?;
        let checksum = if self.has_checksum { summed.digest.finalize() } else { 0 };
        sink.write_all(&checksum.to_le_bytes())?;
        Ok(commands)
    }

    /// Write the commands that rebuild the data.
    pub fn write_commands(
        self,
        sink: &mut dyn Write,
        mut before_key: impl FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        let mut commands = Vec::new();
        sink.write_all(checksum::START)?;
        for library in &self.libraries {
            write_request(&mut commands, &[b"FUNCTION", &b"LOAD"[..], library]);
        }
        let keyless = self.snapshot.keyless;
        keyless.emit(Placement::BeforeKeys, &mut |words| write_request(&mut commands, words));
        for table in self.snapshot.tables {
            write_select(&mut commands, table.index);
            table.try_for_each(|entry, deadline| {
                before_key()?;
                room::fits(4 * entry.heap_size()).or(Err(io::ErrorKind::OutOfMemory))?;
                rebuild(entry, deadline, self.compresses, &mut |words| {
                    write_request(&mut commands, words)
                });
                if commands.len() >= CHECKED_STRETCH {
                    checksum::seal(&mut commands, 0);
                    sink.write_all(&commands)?;
                    commands.clear();
                }
                io::Result::Ok(())
            })?;
        }
        keyless.emit(Placement::AfterKeys, &mut |words| write_request(&mut commands, words));
        checksum::seal(&mut commands, 0);
        sink.write_all(&commands)?;
        sink.flush()
    }

    /// The oldest version that holds every value, and how deadlines are written in it.
    fn oldest_format(&self, deadlines: FieldDeadlines) -> (u16, FieldDeadlines) {
        let entries = self.snapshot.tables.iter().flat_map(TableSnapshot::entries);
        let versions = entries.map(|entry| tag::first_version(entry.value().tag(deadlines)));
        match (versions.max().unwrap_or(COMMON_VERSION), deadlines) {
            (FIELD_DEADLINE_VERSION, FieldDeadlines::Valkey) => (VALKEY_VERSION, deadlines),
            // No file of Valkey's holds this data. It refuses Redis's version, and says why.
            (NEWEST_VERSION, FieldDeadlines::Valkey) => (NEWEST_VERSION, FieldDeadlines::Inline),
            format => format,
        }
    }

    fn write_head(&self, writer: &mut Writer, version: u16) {
        let signature = match version {
            VALKEY_VERSION => format!("VALKEY{version:03}"),
            _ => format!("REDIS{version:04}"),
        };
        writer.raw(signature.as_bytes());
        for (name, value) in &self.aux {
            write_aux(writer, name, value);
        }
        for library in &self.libraries {
            writer.byte(tag::FUNCTION);
            writer.string(library);
        }
        self.snapshot.keyless.save(writer, Placement::BeforeKeys);
    }
}

fn write_aux(writer: &mut Writer, name: &[u8], value: &[u8]) {
    writer.byte(tag::AUX);
    writer.string(name);
    writer.string(value);
}

#[inline]
fn write_preface(writer: &mut Writer, deadline: Option<i64>, usage: Option<Usage>) {
    if let Some(deadline) = deadline {
        writer.byte(tag::DEADLINE);
        writer.time(deadline);
    }
    match usage {
        Some(Usage::IdleSeconds(seconds)) => {
            writer.byte(tag::IDLE_SECONDS);
            writer.length(seconds);
        }
        Some(Usage::Frequency(count)) => writer.raw(&[tag::FREQUENCY, count]),
        None => {}
    }
}

fn write_select(out: &mut Vec<u8>, db: usize) {
    write_request(out, &["SELECT", itoa::Buffer::new().format(db)]);
}

/// Give the commands that create a key on Redis and Valkey alike.
pub fn rebuild(entry: &Entry, deadline: Option<i64>, compresses: bool, emit: Emit) {
    match entry.value() {
        ValueRef::String(string) => emit(&[b"SET", entry.key(), &string.bytes().joined()]),
        held => {
            let dumped = payload::of_value(held, FieldDeadlines::Omitted, compresses);
            emit(&[b"RESTORE", entry.key(), b"0", &dumped]);
            held.emit_element_deadlines(entry.key(), emit);
        }
    }
    if let Some(deadline) = deadline {
        emit(&[b"PEXPIREAT", entry.key(), &Element::Int(deadline).bytes()]);
    }
}

/// Keeps the checksum of what passes through.
struct Summed<'a> {
    sink: &'a mut dyn Write,
    digest: crc_fast::Digest,
}

impl Write for Summed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write(bytes).inspect(|&count| self.digest.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
