//! Cuckoo filters (Fan and others, 2014), which place every fingerprint where RedisBloom does.
//!
//! A filter is a list of [`Table`]s, each `expansion` times as large as the one before. It gains one
//! when an item finds no room, and loses the last when compaction has emptied that.

mod format;
#[cfg(test)]
mod sample;
mod table;

use table::{Item, Table, VACANT};

use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::EventClass;
use crate::structures::cells::{self, Chunked};
use crate::structures::copies;
use crate::types::{Digest, Format, Type};
use crate::{Error, Result, memory};

pub const FULL: Error = Error::new("Filter is full");
const TOO_LARGE: Error = Error::new("ERR Insufficient memory to create filter");
const CANNOT_GROW: Error = Error::new("ERR Insufficient memory");
const MOST_TABLES: u64 = u16::MAX as u64;

#[derive(Debug, Clone, Copy)]
pub struct Shape {
    /// Of the first table.
    pub buckets: u64,
    pub bucket_size: u8,
    /// How many fingerprints one insertion may move.
    pub iterations: u16,
    /// A power of two, or 0 if there is only ever one table.
    pub expansion: u16,
}

impl Shape {
    pub fn new(capacity: u64, bucket_size: u8, iterations: u16, expansion: u16) -> Result<Self> {
        let buckets = capacity.checked_div(bucket_size.into()).filter(|&buckets| buckets >= 2);
        let buckets = buckets.and_then(u64::checked_next_power_of_two);
        let expansion =
            if expansion == 0 { Some(0) } else { expansion.checked_next_power_of_two() };
        let (buckets, expansion) =
            buckets.zip(expansion).ok_or(Error::new("ERR Could not create filter"))?;
        Ok(Self { buckets, bucket_size, iterations, expansion })
    }

    /// The buckets and the cells of a table; `None` if there can be no such table.
    fn size_of_table(self, number: u64) -> Option<(u64, u64)> {
        let factor = u64::from(self.expansion).checked_pow(number.try_into().ok()?)?;
        let buckets = self.buckets.checked_mul(factor).filter(|it| it.is_power_of_two())?;
        let cells = buckets.checked_mul(self.bucket_size.into())?;
        (number < MOST_TABLES && cells > 0).then_some((buckets, cells))
    }

    fn blank_table(self, number: u64, beside: usize, too_large: Error) -> Result<Table> {
        let fits = |&(_, cells): &(u64, u64)| cells::could_fit(cells.saturating_add(beside as u64));
        let (buckets, cells) = self.size_of_table(number).filter(fits).ok_or(too_large.clone())?;
        Ok(Table { cells: cells::zeroed(cells, too_large)?, buckets })
    }
}

pub struct Cuckoo {
    /// Never empty.
    tables: Vec<Table>,
    shape: Shape,
    items: u64,
    /// Since the last compaction.
    deletions: u64,
    page_bytes: usize,
}

/// How an item gets in.
pub struct Insertion(Way);

enum Way {
    Vacancy {
        table: usize,
        cell: usize,
        fingerprint: u8,
    },
    /// Changes to the last table.
    Displacing(Vec<(usize, u8)>),
    /// A new table that holds it.
    Growing(Table),
}

/// A cell that holds an item's fingerprint.
pub struct Removal {
    table: usize,
    cell: usize,
}

impl Cuckoo {
    pub fn new(shape: Shape) -> Result<Self> {
        Ok(Self::of(vec![shape.blank_table(0, 0, TOO_LARGE)?], shape, 0, 0))
    }

    fn of(tables: Vec<Table>, shape: Shape, items: u64, deletions: u64) -> Self {
        let page_bytes = tables.iter().map(|table| table.cells.heap_size()).sum();
        Self { tables, shape, items, deletions, page_bytes }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn tables(&self) -> usize {
        self.tables.len()
    }

    pub fn deletions(&self) -> u64 {
        self.deletions
    }

    #[inline]
    pub fn contains(&self, item: &[u8]) -> bool {
        self.holds(Item::of(item))
    }

    pub fn count(&self, item: &[u8]) -> usize {
        let item = Item::of(item);
        self.tables.iter().map(|table| table.count(item, self.width())).sum()
    }

    /// Work out what adding an item takes; `None` if it must be new, and seems to be there.
    #[inline]
    pub fn plan(&self, item: &[u8], must_be_new: bool) -> Result<Option<Insertion>> {
        let item = Item::of(item);
        if must_be_new && self.holds(item) {
            return Ok(None);
        }
        let way = match self.find_newest(item, VACANT) {
            Some((table, cell)) => Way::Vacancy { table, cell, fingerprint: item.fingerprint },
            None => self.make_room(item)?,
        };
        Ok(Some(Insertion(way)))
    }

    /// Carry out a plan that was made since the last change.
    #[inline]
    pub fn insert(&mut self, Insertion(way): Insertion) {
        match way {
            Way::Vacancy { table, cell, fingerprint } => {
                self.tables[table].cells[cell] = fingerprint
            }
            Way::Displacing(changes) => {
                let last = self.tables.last_mut().expect("there is always a table");
                last.cells.edit_each(changes.into_iter(), |cell, fingerprint| *cell = fingerprint);
            }
            Way::Growing(table) => {
                self.page_bytes += table.cells.heap_size();
                self.tables.push(table);
            }
        }
        self.items = self.items.wrapping_add(1);
    }

    pub fn plan_removal(&self, item: &[u8]) -> Option<Removal> {
        let item = Item::of(item);
        self.find_newest(item, item.fingerprint).map(|(table, cell)| Removal { table, cell })
    }

    /// Once a tenth of the items have gone, that compacts the filter too.
    pub fn remove(&mut self, Removal { table, cell }: Removal) {
        self.tables[table].cells[cell] = VACANT;
        (self.items, self.deletions) = (self.items.wrapping_sub(1), self.deletions.wrapping_add(1));
        if self.tables.len() > 1 && self.deletions as f64 > self.items as f64 * 0.1 {
            self.compact(false);
        }
    }

    /// Move fingerprints to earlier tables, and drop the emptied ones from the end. Unless it is
    /// `thorough`, it stops after the first table that must stay.
    pub fn compact(&mut self, thorough: bool) {
        for number in (1..self.tables.len()).rev() {
            let is_emptied = self.drain(number);
            if is_emptied && number == self.tables.len() - 1 {
                self.page_bytes -= self.tables[number].cells.heap_size();
                self.tables.pop();
            } else if !is_emptied && !thorough {
                break;
            }
        }
        self.deletions = 0;
    }

    /// An earlier table is no larger, so the number of a bucket has all the bits that it needs.
    fn drain(&mut self, number: usize) -> bool {
        let (width, mut is_emptied) = (self.width(), true);
        let (earlier, [table, ..]) = self.tables.split_at_mut(number) else { return false };
        for cell in 0..table.cells.len() {
            let fingerprint @ 1.. = table.cells[cell] else { continue };
            let item = Item { fingerprint, hash: (cell / width) as u64 };
            match earlier.iter_mut().find_map(|it| Some((it.find(item, width, VACANT)?, it))) {
                Some((vacant, home)) => {
                    (home.cells[vacant], table.cells[cell]) = (fingerprint, VACANT)
                }
                None => is_emptied = false,
            }
        }
        is_emptied
    }

    fn make_room(&self, item: Item) -> Result<Way> {
        let (last, width) = (&self.tables[self.tables.len() - 1], self.width());
        if let Some(changes) = last.displace(item, width, self.shape.iterations) {
            return Ok(Way::Displacing(changes));
        }
        if self.shape.expansion == 0 {
            return Err(FULL);
        }
        let number = self.tables.len() as u64;
        let mut table = self.shape.blank_table(number, self.page_bytes, CANNOT_GROW)?;
        let cell = table.find(item, width, VACANT).expect("a new table is empty");
        table.cells[cell] = item.fingerprint;
        Ok(Way::Growing(table))
    }

    #[inline]
    fn holds(&self, item: Item) -> bool {
        self.find_newest(item, item.fingerprint).is_some()
    }

    #[inline]
    fn find_newest(&self, item: Item, byte: u8) -> Option<(usize, usize)> {
        let mut tables = self.tables.iter().enumerate().rev();
        tables.find_map(|(number, table)| Some((number, table.find(item, self.width(), byte)?)))
    }

    #[inline]
    fn width(&self) -> usize {
        self.shape.bucket_size.into()
    }
}

impl Clone for Cuckoo {
    fn clone(&self) -> Self {
        let mut tables = Vec::with_capacity(self.tables.capacity());
        tables.extend_from_slice(&self.tables);
        copies::note(memory::of_vec(&tables));
        Self { tables, ..*self }
    }
}

impl Type for Cuckoo {
    const NAME: &str = "MBbloomCF";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(format::MODULE);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.items as usize
    }

    fn heap_size(&self) -> usize {
        memory::of_vec(&self.tables) + self.page_bytes
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        format::read(reader, header.module_version)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        format::write(writer, self);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        copy.tables.iter_mut().for_each(|table| table.cells.unshare());
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        let cells = self.tables.iter().flat_map(|table| table.cells.all_slices());
        digest.of_type(Digest::MODULE).then(self.header()).then_joined(cells)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(60))]

        #[test]
        fn no_move_or_removal_hides_an_item_that_remains(
            (bucket_size, expansion) in (1..4u8, 0..2u16),
            steps in prop::collection::vec((0..60u8, 0..10), 0..300),
        ) {
            let mut filter = Cuckoo::new(Shape::new(16, bucket_size, 5, expansion).unwrap()).unwrap();
            let mut model = [0; 60];
            for (item, action) in steps {
                let count = &mut model[usize::from(item)];
                match action {
                    0 => filter.compact(true),
                    1..4 if *count > 0 => {
                        filter.remove(filter.plan_removal(&[item]).unwrap());
                        *count -= 1;
                    }
                    _ => match filter.plan(&[item], false) {
                        Ok(plan) => {
                            filter.insert(plan.unwrap());
                            *count += 1;
                        }
                        Err(error) => prop_assert_eq!((error, expansion), (FULL, 0)),
                    },
                }
                prop_assert!((0..60).all(|n| filter.count(&[n]) >= model[usize::from(n)]));
                prop_assert_eq!(filter.len(), model.iter().sum::<usize>());
            }
        }
    }
}
