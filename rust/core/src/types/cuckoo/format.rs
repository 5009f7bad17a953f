//! A cuckoo filter in an RDB file, and the header of its dump, which is packed and little-endian:
//!
//! ```text
//! items:8 | buckets:8 | deletions:8 | tables:8 | bucket size:2 | iterations:2 | expansion:2
//! ```

use super::{Cuckoo, MOST_TABLES, Shape, TOO_LARGE, Table};
use crate::Error;
use crate::codec::rdb::module::{self, Module, read_unsigned, write_unsigned};
use crate::codec::rdb::{Reader, Result, Writer};
use crate::structures::PagedBytes;
use crate::structures::cells::{self, Chunked, Fields, write_fields};

/// Before version 4, every filter had the default shape, and none counted its deletions.
pub const MODULE: Module = Module { name: b"MBbloomCF", oldest: 0, newest: 4 };

const MALFORMED: &str = "a cuckoo filter is malformed";

/// If a filter with so many tables can have it.
fn shape_of(buckets: u64, [size, iterations, expansion]: [u64; 3], tables: u64) -> Option<Shape> {
    let shape = Shape {
        buckets,
        bucket_size: size.try_into().ok()?,
        iterations: iterations.try_into().ok().filter(|&iterations| iterations > 0)?,
        expansion: expansion.try_into().ok()?,
    };
    let is_sound =
        (1..=MOST_TABLES).contains(&tables) && (expansion == 0 || expansion.is_power_of_two());
    shape.size_of_table(tables.checked_sub(1)?).filter(|_| is_sound).and(Some(shape))
}

pub fn read(reader: &mut Reader, version: u64) -> Result<Cuckoo> {
    let (tables, buckets) = (read_unsigned(reader)?, read_unsigned(reader)?);
    let items = read_unsigned(reader)?;
    let mut newer = |default| if version >= 4 { read_unsigned(reader) } else { Ok(default) };
    let (deletions, rest) = (newer(0)?, [newer(2)?, newer(20)?, newer(1)?]);
    let shape = shape_of(buckets, rest, tables).ok_or_else(|| reader.damage(MALFORMED))?;
    let tables = (0..tables).map(|number| {
        let buckets = if version >= 4 { read_unsigned(reader)? } else { buckets };
        let cells = module::read_string(reader)?;
        let is_sound = shape.size_of_table(number) == Some((buckets, cells.len() as u64));
        reader.require(is_sound, MALFORMED)?;
        reader.claim(cells.len())?;
        Ok(Table { cells: cells[..].into(), buckets })
    });
    Ok(Cuckoo::of(tables.collect::<Result<_>>()?, shape, items, deletions))
}

pub fn write(writer: &mut Writer, filter: &Cuckoo) {
    let Cuckoo { tables, shape, items, deletions, .. } = filter;
    let rest = [shape.bucket_size.into(), shape.iterations.into(), shape.expansion.into()];
    for number in [tables.len() as u64, shape.buckets, *items, *deletions].into_iter().chain(rest) {
        write_unsigned(writer, number);
    }
    for table in tables {
        write_unsigned(writer, table.buckets);
        module::write_joined(writer, table.cells.all_slices());
    }
}

impl Cuckoo {
    /// A filter with no cell set, from the first chunk of a dump.
    pub fn from_header(header: &[u8]) -> crate::Result<Self> {
        let read = |mut fields: Fields| {
            let mut long = || fields.number::<8>();
            let counts = [long()?, long()?, long()?, long()?];
            let mut short = || fields.number::<2>();
            let rest = [short()?, short()?, short()?];
            fields.0.is_empty().then_some((counts, rest))
        };
        let ([items, buckets, deletions, tables], rest) =
            read(Fields(header)).ok_or(Error::new("Invalid header"))?;
        let fits = |shape: &Shape| {
            let sizes = (0..tables).filter_map(|number| shape.size_of_table(number));
            cells::could_fit(sizes.map(|(_, cells)| cells).fold(0, u64::saturating_add))
        };
        let shape = shape_of(buckets, rest, tables).filter(fits);
        let shape = shape.ok_or(Error::new("Couldn't create filter!"))?;
        let tables = (0..tables).map(|number| shape.blank_table(number, 0, TOO_LARGE));
        Ok(Self::of(tables.collect::<crate::Result<_>>()?, shape, items, deletions))
    }
}

impl Chunked for Cuckoo {
    fn header(&self) -> Vec<u8> {
        let mut header = Vec::new();
        let fields = [
            (self.items, 8),
            (self.shape.buckets, 8),
            (self.deletions, 8),
            (self.tables.len() as u64, 8),
            (self.shape.bucket_size.into(), 2),
            (self.shape.iterations.into(), 2),
            (self.shape.expansion.into(), 2),
        ];
        write_fields(&mut header, &fields);
        header
    }

    fn array(&self, number: usize) -> Option<&PagedBytes> {
        self.tables.get(number).map(|table| &table.cells)
    }

    fn array_mut(&mut self, number: usize) -> &mut PagedBytes {
        &mut self.tables[number].cells
    }
}
