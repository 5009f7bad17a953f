//! Reading a snapshot: a signature, records, an end mark and a checksum.

use std::ops::RangeInclusive;

use super::payload::{NEWEST_VERSION, VALKEY_VERSION};
use super::value::{self, Dialect};
use super::{Reader, Result, checksum, metadata, tag};
use crate::keyspace::{Keyspace, Usage};

const REDIS_VERSIONS: RangeInclusive<u16> = 1..=NEWEST_VERSION;
/// The first version whose files end with a checksum.
const CHECKSUM_VERSION: u16 = 5;
const NO_DEADLINE: i64 = -1;

/// What a snapshot holds beside its keys.
#[derive(Debug, Default)]
pub struct Summary {
    pub aux: Vec<(Vec<u8>, Vec<u8>)>,
    /// The source code of each function library.
    pub libraries: Vec<Vec<u8>>,
    pub keys_loaded: u64,
    pub keys_expired: u64,
    /// The bytes that it takes. In a log, commands may follow.
    pub size: usize,
    /// Whether a checksum has shown it to be whole.
    pub has_checksum: bool,
}

/// What the records before a key have said of it.
#[derive(Default)]
struct Preface {
    deadline: Option<i64>,
    usage: Option<Usage>,
}

pub fn is_snapshot(bytes: &[u8]) -> bool {
    bytes.starts_with(b"REDIS") || bytes.starts_with(b"VALKEY")
}

/// Add a snapshot's keys to a blank keyspace, whose expiry mode decides about those that are due.
///
/// A wrong checksum is an error only if `verifies`.
pub fn load(bytes: &[u8], keyspace: &mut Keyspace, verifies: bool) -> Result<Summary> {
    let mut reader = Reader::new(bytes);
    let dialect = Dialect { version: read_version(&mut reader)?, limits: keyspace.context.limits };
    let (mut summary, mut preface, mut db) = (Summary::default(), Preface::default(), 0);
    let (access, now) = (keyspace.context.access, keyspace.context.now);
    loop {
        match reader.byte()? {
            tag::END => break,
            tag::SELECT => db = read_database(&mut reader, keyspace.tables().len())?,
            tag::DEADLINE => {
                preface.deadline = Some(reader.time()?).filter(|&at| at != NO_DEADLINE)
            }
            tag::DEADLINE_IN_SECONDS => {
                preface.deadline = Some(i64::from(i32::from_le_bytes(reader.array()?)) * 1000);
            }
            tag::IDLE_SECONDS => preface.usage = Some(Usage::IdleSeconds(reader.length()?)),
            tag::FREQUENCY => preface.usage = Some(Usage::Frequency(reader.byte()?)),
            tag::AUX => summary.aux.push((reader.string()?.into(), reader.string()?.into())),
            tag::FUNCTION => summary.libraries.push(reader.string()?.into()),
            // These sizes are only hints, and nothing is allocated on a file's word.
            tag::TABLE_SIZES => (0..2).try_for_each(|_| reader.length().map(drop))?,
            tag::SLOT_SIZES => (0..3).try_for_each(|_| reader.length().map(drop))?,
            tag::VALKEY_SLOT_IMPORT if dialect.is_valkeys() => skip_slot_import(&mut reader)?,
            tag::KEY_METADATA => metadata::skip(&mut reader)?,
            tag::MODULE_STATE => keyspace.context.keyless.load(&mut reader)?,
            tag => {
                let Preface { deadline, usage } = std::mem::take(&mut preface);
                let key = reader.string()?;
                let entry = value::read(&mut reader, tag, &key, &dialect)
                    .map_err(|damage| damage.within(&key))?;
                let Some(entry) = entry else { continue };
                keyspace.context.delay_loading();
                let mut db = keyspace.db(db);
                if deadline.is_some_and(|time| db.has_passed(time)) {
                    summary.keys_expired += 1;
                    continue;
                }
                let stored = db.load(entry, deadline);
                let stored = stored.ok_or_else(|| reader.damage("a second value").within(&key))?;
                if let Some(usage) = usage {
                    access.restore(stored, usage, now);
                }
                summary.keys_loaded += 1;
            }
        }
    }
    let (covered, rest) = bytes.split_at(reader.offset());
    summary.has_checksum = rest.starts_with(&checksum(covered).to_le_bytes());
    if dialect.version >= CHECKSUM_VERSION {
        let was_computed = reader.array()? != [0; 8];
        let is_wrong = was_computed && !summary.has_checksum;
        reader.require(!(verifies && is_wrong), "the checksum is wrong")?;
    }
    summary.size = reader.offset();
    Ok(summary)
}

fn read_version(reader: &mut Reader) -> Result<u16> {
    let signature = reader.array::<9>()?;
    let (digits, known) = match &signature {
        [b'R', b'E', b'D', b'I', b'S', digits @ ..] => (&digits[..], REDIS_VERSIONS),
        [b'V', b'A', b'L', b'K', b'E', b'Y', digits @ ..] => {
            (&digits[..], VALKEY_VERSION..=VALKEY_VERSION)
        }
        _ => return Err(Reader::new(&signature).damage("the signature of a snapshot is missing")),
    };
    let version = str::from_utf8(digits).ok().and_then(|text| text.parse().ok());
    version
        .filter(|version| known.contains(version))
        .ok_or_else(|| reader.unsupported(&format!("the RDB version {}", signature.escape_ascii())))
}

/// A migration under way: its name, and ranges of slots. The keys that have come are in the file
/// like any others, and the master deletes them if it fails.
fn skip_slot_import(reader: &mut Reader) -> Result<()> {
    reader.string()?;
    (0..2 * reader.count()?).try_for_each(|_| reader.length().map(drop))
}

fn read_database(reader: &mut Reader, databases: usize) -> Result<usize> {
    match reader.length()? {
        index if index < databases as u64 => Ok(index as usize),
        index => Err(reader.damage(format!(
            "database {index} is used, but the `databases` setting is {databases}"
        ))),
    }
}
