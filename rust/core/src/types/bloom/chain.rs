//! RedisBloom's scaling filter. The header of its dump is packed, and little-endian:
//!
//! ```text
//! header   items:8 | layers:4 | options:4 | expansion:4 | layer…
//! layer    bytes:8 | bits:8 | items:8 | error rate:8 | bits an item:8 | probes:4 | capacity:8 | order:1
//! ```

use super::layer::{Layer, Outline, Probes};
use super::{FULL, LayerFigures, Layered, MALFORMED, TOO_LARGE, growth_error, rdb};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::EventClass;
use crate::structures::cells::{self, Chunked, Fields, write_fields};
use crate::structures::{PagedBytes, copies};
use crate::types::{Digest, Format, Type};
use crate::{Result, memory};

/// The bits of `options`.
mod option {
    /// Layers are not rounded up to a power of two.
    pub const EXACT: u32 = 1;
    pub const WIDE_HASH: u32 = 4;
    pub const ONE_LAYER: u32 = 8;
}

/// Halving an error rate more often than this leaves nothing of it.
pub(super) const MOST_LAYERS: u64 = 1074;

pub struct Chain {
    /// Never empty. Items go into the last.
    pub(super) layers: Box<[Layer]>,
    pub(super) options: u32,
    /// It is stored even if the filter does not scale.
    pub(super) expansion: u32,
    /// The sums over the layers.
    items: u64,
    page_bytes: usize,
}

pub struct Addition {
    item: Probes,
    layer: Option<Box<Layer>>,
}

impl Chain {
    pub fn new(capacity: u64, error_rate: f64, expansion: u32, scales: bool) -> Result<Self> {
        let first_rate = if scales { error_rate / 2.0 } else { error_rate };
        let (outline, bytes) = Outline::new(capacity, first_rate, false)?;
        let options =
            option::EXACT | option::WIDE_HASH | if scales { 0 } else { option::ONE_LAYER };
        Self::of(vec![Layer::blank(outline, bytes)?], options.into(), expansion.into(), 0)
    }

    /// From sound layers, and other parts that may be damaged.
    pub(super) fn of(layers: Vec<Layer>, options: u64, expansion: u64, items: u64) -> Result<Self> {
        let total = |figure: fn(&Outline) -> u64| {
            layers.iter().map(|layer| figure(&layer.outline)).fold(0, u64::saturating_add)
        };
        let known = option::EXACT | option::WIDE_HASH | option::ONE_LAYER;
        let is_sound = !layers.is_empty()
            && options & !u64::from(known) == 0
            && total(|outline| outline.items) == items
            && total(|outline| outline.items.max(outline.capacity)) <= i64::MAX as u64;
        let expansion = u32::try_from(expansion).ok().filter(|_| is_sound).ok_or(MALFORMED)?;
        let page_bytes = layers.iter().map(|layer| layer.bytes.heap_size()).sum();
        Ok(Self { layers: layers.into(), options: options as u32, expansion, items, page_bytes })
    }

    #[inline]
    fn has(&self, option: u32) -> bool {
        self.options & option != 0
    }

    #[inline]
    fn probes(&self, item: &[u8]) -> Probes {
        if self.has(option::WIDE_HASH) { Probes::wide(item) } else { Probes::narrow(item) }
    }

    #[inline]
    fn holds(&self, item: Probes) -> bool {
        self.layers.iter().rev().any(|layer| layer.contains(item))
    }

    #[cold]
    fn next_layer(&self, last: &Outline) -> Result<Layer> {
        let capacity = last.capacity.saturating_mul(self.expansion.into());
        let (outline, bytes) =
            Outline::new(capacity, last.error_rate / 2.0, !self.has(option::EXACT))?;
        let counted = self.layers.iter().map(|it| it.outline.items.max(it.outline.capacity));
        let fits = self.layers.len() < MOST_LAYERS as usize
            && counted.fold(outline.capacity, u64::saturating_add) <= i64::MAX as u64
            && cells::could_fit(bytes + self.page_bytes as u64);
        if fits { Layer::blank(outline, bytes) } else { Err(TOO_LARGE) }
    }
}

impl Layered for Chain {
    type Addition = Addition;

    #[inline]
    fn contains(&self, item: &[u8]) -> bool {
        self.holds(self.probes(item))
    }

    #[inline]
    fn plan(&self, item: &[u8]) -> Result<Option<Addition>> {
        let (item, last) = (self.probes(item), &self.layers[self.layers.len() - 1].outline);
        if self.holds(item) {
            return Ok(None);
        }
        let layer = match last.items < last.capacity {
            true => None,
            false if self.has(option::ONE_LAYER) => return Err(FULL),
            false => Some(Box::new(self.next_layer(last).map_err(growth_error)?)),
        };
        Ok(Some(Addition { item, layer }))
    }

    #[inline]
    fn apply(&mut self, Addition { item, layer }: Addition) {
        if let Some(layer) = layer {
            self.page_bytes += layer.bytes.heap_size();
            self.layers = std::mem::take(&mut self.layers).into_iter().chain([*layer]).collect();
        }
        self.items += 1;
        self.layers.last_mut().expect("there is always a layer").add(item);
    }

    fn expansion(&self) -> Option<u64> {
        (!self.has(option::ONE_LAYER)).then_some(self.expansion.into())
    }

    fn figures(&self) -> Vec<LayerFigures> {
        let hash_width = if self.has(option::WIDE_HASH) { 64 } else { 32 };
        let figures = self.layers.iter().map(|Layer { outline, bytes }| {
            let Outline { capacity, items, error_rate, probes, .. } = *outline;
            LayerFigures { bytes: bytes.len(), probes, hash_width, capacity, items, error_rate }
        });
        figures.collect()
    }

    fn from_header(header: &[u8]) -> Result<Self> {
        let (totals, outlines) = read_header(&mut Fields(header)).ok_or(MALFORMED)?;
        if !cells::could_fit(outlines.iter().map(|it| it.1).fold(0, u64::saturating_add)) {
            return Err(TOO_LARGE);
        }
        let layers = outlines.into_iter().map(|(outline, bytes)| Layer::blank(outline, bytes));
        let [items, options, expansion] = totals;
        Self::of(layers.collect::<Result<_>>()?, options, expansion, items)
    }
}

/// The items, the options and the expansion; and each layer with the number of its bytes.
#[allow(clippy::type_complexity)]
fn read_header(fields: &mut Fields) -> Option<([u64; 3], Vec<(Outline, u64)>)> {
    let (items, layers) = (fields.number::<8>()?, fields.number::<4>()?);
    let totals = [items, fields.number::<4>()?, fields.number::<4>()?];
    let outlines = (0..layers.min(MOST_LAYERS)).map(|_| {
        let (bytes, bits) = (fields.number::<8>()?, fields.number::<8>()?);
        let outline = Outline {
            items: fields.number::<8>()?,
            error_rate: fields.double()?,
            bits_an_item: fields.double()?,
            probes: fields.number::<4>()? as u32,
            capacity: fields.number::<8>()?,
            order: fields.number::<1>()? as u8,
        };
        outline.is_sound(bits, bytes).then_some((outline, bytes))
    });
    let outlines = outlines.collect::<Option<_>>()?;
    (layers <= MOST_LAYERS && fields.0.is_empty()).then_some((totals, outlines))
}

impl Chunked for Chain {
    fn header(&self) -> Vec<u8> {
        let (mut header, layers) = (Vec::new(), self.layers.len() as u64);
        write_fields(&mut header, &[(self.items, 8), (layers, 4)]);
        write_fields(&mut header, &[(self.options.into(), 4), (self.expansion.into(), 4)]);
        for Layer { outline, bytes } in &self.layers {
            let fields = [
                (bytes.len() as u64, 8),
                (8 * bytes.len() as u64, 8),
                (outline.items, 8),
                (outline.error_rate.to_bits(), 8),
                (outline.bits_an_item.to_bits(), 8),
                (outline.probes.into(), 4),
                (outline.capacity, 8),
                (outline.order.into(), 1),
            ];
            write_fields(&mut header, &fields);
        }
        header
    }

    fn array(&self, number: usize) -> Option<&PagedBytes> {
        self.layers.get(number).map(|layer| &layer.bytes)
    }

    fn array_mut(&mut self, number: usize) -> &mut PagedBytes {
        &mut self.layers[number].bytes
    }
}

impl Clone for Chain {
    fn clone(&self) -> Self {
        copies::note(memory::allocation(size_of_val(&*self.layers)));
        Self { layers: self.layers.clone(), ..*self }
    }
}

impl Type for Chain {
    const NAME: &str = "MBbloom--";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(rdb::CHAIN);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.items as usize
    }

    fn heap_size(&self) -> usize {
        memory::allocation(size_of_val(&*self.layers)) + self.page_bytes
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        rdb::read_chain(reader, header.module_version)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write_chain(writer, self);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        copy.layers.iter_mut().for_each(|layer| layer.bytes.unshare());
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        let bytes = self.layers.iter().flat_map(|layer| layer.bytes.all_slices());
        digest.of_type(Digest::MODULE).then(self.header()).then_joined(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(chain: &mut Chain, item: &[u8]) -> Result<()> {
        chain.plan(item).map(|plan| plan.into_iter().for_each(|plan| chain.apply(plan)))
    }

    #[test]
    fn growth_misses_nothing_and_keeps_near_the_error_rate() {
        for options in [0, option::WIDE_HASH, option::EXACT | option::WIDE_HASH] {
            let mut chain = Chain { options, ..Chain::new(200, 0.01, 2, true).unwrap() };
            (0..20_000u32).for_each(|n| add(&mut chain, &n.to_le_bytes()).unwrap());
            assert!((0..20_000u32).all(|n| chain.contains(&n.to_le_bytes())));
            assert!((0..50_000u64).filter(|n| chain.contains(&n.to_le_bytes())).count() < 750);
            assert_eq!(Chain::from_header(&chain.header()).unwrap().header(), chain.header());
        }
    }

    #[test]
    fn a_damaged_header_is_refused_or_gives_a_filter_that_works() {
        let mut chain = Chain::new(2, 0.01, 2, true).unwrap();
        (0..5u8).for_each(|n| add(&mut chain, &[n]).unwrap());
        let header = chain.header();
        for at in 0..header.len() {
            assert!(Chain::from_header(&header[..at]).is_err());
            for byte in [0, 1, 0xff] {
                let mut damaged = header.clone();
                damaged[at] = byte;
                if let Ok(mut chain) = Chain::from_header(&damaged) {
                    assert!(add(&mut chain, b"item").is_err() || chain.contains(b"item"));
                }
            }
        }
    }
}
