//! A top-k list in an RDB file: its sizes, its buckets, a record for each leader, and then each item
//! with a zero after it. A record is RedisBloom's structure as it lies in memory:
//!
//! ```text
//! fingerprint:4 | the item's length:4 | address:8 | count:4 | padding:4
//! ```
//!
//! RedisBloom replaces the addresses as it loads, so the first can hold the state of the generator.
//! Whatever a file of Redis's has there is as good a seed as any.

use super::{Dice, Leader, TopK};
use crate::codec::rdb::module::{self, Module, read_string, read_unsigned, write_unsigned};
use crate::codec::rdb::{Reader, Result, Writer};
use crate::structures::cells::{Fields, write_fields};
use crate::structures::{PagedVec, SmallBytes};

pub const MODULE: Module = Module { name: b"TopK-TYPE", oldest: 0, newest: 0 };

const MALFORMED: &str = "a top-k list is malformed";
const RECORD: usize = 24;

pub fn read(reader: &mut Reader) -> Result<TopK> {
    let mut size = || {
        let size = u32::try_from(read_unsigned(reader)?).ok().filter(|&size| size > 0);
        size.ok_or_else(|| reader.damage(MALFORMED))
    };
    let (k, width, depth) = (size()?, size()?, size()?);
    let decay = module::read_double(reader)?;
    let (bytes, records) = (read_string(reader)?, read_string(reader)?);
    let is_sound = (decay > 0.0 && decay <= 1.0)
        && bytes.len() as u128 == 8 * u128::from(width) * u128::from(depth)
        && records.len() as u64 == RECORD as u64 * u64::from(k);
    reader.require(is_sound, MALFORMED)?;
    reader.claim(bytes.len() + records.len())?;
    let (mut leaders, mut seed) = (PagedVec::filled(Leader::default(), k as usize), None);
    for (slot, record) in records.chunks(RECORD).enumerate() {
        let [fingerprint, length, address, count] =
            read_record(Fields(record)).expect("a record is whole");
        let text = read_string(reader)?;
        // RedisBloom saves the empty item as it saves a vacant slot.
        let item = match (&text[..], count) {
            ([] | [_], 0) => None,
            ([item @ .., _], _) => Some(&item[..item.len().min(length as usize)]),
            ([], _) => return Err(reader.damage(MALFORMED)),
        };
        let (fingerprint, count) = (fingerprint as u32, count as u32);
        leaders[slot] = Leader { item: item.map(SmallBytes::new), fingerprint, count };
        seed.get_or_insert(address);
    }
    let buckets = bytes.as_chunks::<4>().0.as_chunks::<2>().0.into();
    let (item_bytes, dice) = (leaders.iter().map(Leader::heap_size).sum(), Dice(seed.unwrap_or(0)));
    Ok(TopK { buckets, leaders, width, depth, decay, dice, item_bytes })
}

fn read_record(mut fields: Fields) -> Option<[u64; 4]> {
    let (fingerprint, length) = (fields.number::<4>()?, fields.number::<4>()?);
    Some([fingerprint, length, fields.number::<8>()?, fields.number::<4>()?])
}

pub fn write(writer: &mut Writer, list: &TopK) {
    for size in [list.leaders.len() as u64, list.width.into(), list.depth.into()] {
        write_unsigned(writer, size);
    }
    module::write_double(writer, list.decay);
    module::write_joined(writer, list.bucket_bytes());
    let (mut records, mut address) = (Vec::with_capacity(RECORD * list.leaders.len()), list.dice.0);
    for Leader { item, fingerprint, count } in list.leaders.iter() {
        let length = item.as_ref().map_or(0, |item| item.len() as u64);
        write_fields(&mut records, &[((*fingerprint).into(), 4), (length, 4)]);
        write_fields(&mut records, &[(std::mem::take(&mut address), 8), ((*count).into(), 8)]);
    }
    module::write_string(writer, &records);
    for leader in list.leaders.iter() {
        // A second zero keeps RedisBloom from taking the empty item for a vacant slot.
        let item = leader.item.as_deref().map(|item| if item.is_empty() { b"\0" } else { item });
        module::write_joined(writer, [item.unwrap_or_default(), b"\0"].into_iter());
    }
}
