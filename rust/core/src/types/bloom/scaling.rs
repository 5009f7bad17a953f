//! The scaling filter of earlier releases, which has russet's own hash and format.
//!
//! RedisBloom's bits cannot be derived from its bits, so one that was stored stays of this kind.

use super::chain::MOST_LAYERS;
use super::shape::{Fingerprint, Shape, check_size};
use super::{
    Bloom, FULL, LayerFigures, Layered, MALFORMED, VERSION, after_version, field, growth_error, rdb,
};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::EventClass;
use crate::structures::PagedBytes;
use crate::structures::cells::Chunked;
use crate::types::{Digest, Format, Type};
use crate::{Result, memory};

const LARGEST_EXPANSION: u64 = 32768;

#[derive(Clone)]
pub struct ScalingBloom {
    /// Never empty.
    layers: Vec<Bloom>,
    /// How many times larger each layer is than the one before; 0 if there is only ever one.
    expansion: u64,
    items: u64,
    /// The sums over the layers.
    capacity: u64,
    cell_bytes: usize,
    page_bytes: usize,
}

pub struct Addition {
    item: Fingerprint,
    layer: Option<Bloom>,
}

impl ScalingBloom {
    pub fn new(capacity: u64, error_rate: f64, expansion: u64) -> Result<Self> {
        let first =
            Shape::new(capacity, if expansion > 0 { error_rate / 2.0 } else { error_rate })?;
        Self::blank(&[first], expansion, 0)
    }

    /// The stored form, given [`Self::header`]: that, and then the cells of each layer.
    pub(super) fn stored_form<'a>(
        &'a self,
        header: &'a [u8],
    ) -> impl Iterator<Item = &'a [u8]> + Clone {
        std::iter::once(header).chain(self.layers.iter().flat_map(Bloom::slices))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (mut filter, mut cells) = Self::read_header(bytes, true)?;
        for layer in &mut filter.layers {
            let own = cells.split_off(..layer.cells.len()).ok_or(MALFORMED)?;
            layer.cells.write(0, own);
        }
        Ok(filter)
    }

    fn holds(&self, item: Fingerprint) -> bool {
        self.layers.iter().rev().any(|layer| layer.contains(item))
    }

    fn blank(shapes: &[Shape], expansion: u64, items: u64) -> Result<Self> {
        let layers = Vec::with_capacity(shapes.len());
        let mut filter =
            Self { layers, expansion, items, capacity: 0, cell_bytes: 0, page_bytes: 0 };
        shapes.iter().try_for_each(|&shape| filter.new_layer(shape).map(|it| filter.push(it)))?;
        Ok(filter)
    }

    fn new_layer(&self, shape: Shape) -> Result<Bloom> {
        check_size(self.cell_bytes as u64 + shape.bytes(1))?;
        let capacity = self.capacity.checked_add(shape.capacity);
        capacity.filter(|&sum| sum <= i64::MAX as u64).ok_or(MALFORMED)?;
        Bloom::new(shape)
    }

    fn push(&mut self, layer: Bloom) {
        self.capacity += layer.shape().capacity;
        self.cell_bytes += layer.cells.len();
        self.page_bytes += layer.cells.heap_size();
        self.layers.push(layer);
    }

    /// A blank filter and the bytes after its header, which must be all of its cells or none.
    fn read_header(bytes: &[u8], with_cells: bool) -> Result<(Self, &[u8])> {
        let mut fields = after_version(bytes)?;
        let (expansion, items, layers) =
            (field(&mut fields)?, field(&mut fields)?, field(&mut fields)?);
        if expansion > LARGEST_EXPANSION || !(1..=MOST_LAYERS).contains(&layers) {
            return Err(MALFORMED);
        }
        let shapes: Vec<_> =
            (0..layers).map(|_| Shape::read(&mut fields)).collect::<Result<_>>()?;
        let total =
            |figure: fn(&Shape) -> u64| shapes.iter().map(figure).fold(0, u64::saturating_add);
        let expected = if with_cells { total(|shape| shape.bytes(1)) } else { 0 };
        if fields.0.len() as u64 != expected || items > total(|shape| shape.capacity) {
            return Err(MALFORMED);
        }
        Ok((Self::blank(&shapes, expansion, items)?, fields.0))
    }
}

impl Layered for ScalingBloom {
    type Addition = Addition;

    fn contains(&self, item: &[u8]) -> bool {
        self.holds(Fingerprint::of(item))
    }

    fn plan(&self, item: &[u8]) -> Result<Option<Addition>> {
        let item = Fingerprint::of(item);
        if self.holds(item) {
            return Ok(None);
        }
        if self.items < self.capacity {
            return Ok(Some(Addition { item, layer: None }));
        }
        let expansion = self.expansion().ok_or(FULL)?;
        let last = self.layers[self.layers.len() - 1].shape();
        let layer = Shape::new(last.capacity.saturating_mul(expansion), last.error_rate / 2.0)
            .and_then(|shape| self.new_layer(shape));
        Ok(Some(Addition { item, layer: Some(layer.map_err(growth_error)?) }))
    }

    fn apply(&mut self, Addition { item, layer }: Addition) {
        if let Some(layer) = layer {
            self.push(layer);
        }
        self.items += 1;
        self.layers.last_mut().expect("there is always a layer").add(item);
    }

    fn expansion(&self) -> Option<u64> {
        (self.expansion > 0).then_some(self.expansion)
    }

    fn figures(&self) -> Vec<LayerFigures> {
        let mut left = self.items;
        let figures = self.layers.iter().map(|layer| {
            let Shape { capacity, error_rate, probes, .. } = layer.shape();
            let (bytes, items) = (layer.cells.len(), left.min(capacity));
            left -= items;
            LayerFigures { bytes, probes, hash_width: 128, capacity, items, error_rate }
        });
        figures.collect()
    }

    fn from_header(header: &[u8]) -> Result<Self> {
        Ok(Self::read_header(header, false)?.0)
    }
}

impl Chunked for ScalingBloom {
    fn header(&self) -> Vec<u8> {
        let fields = [VERSION, self.expansion, self.items, self.layers.len() as u64];
        let mut header = fields.map(u64::to_le_bytes).concat();
        self.layers.iter().for_each(|layer| layer.shape().write(&mut header));
        header
    }

    fn array(&self, number: usize) -> Option<&PagedBytes> {
        self.layers.get(number).map(|layer| &layer.cells)
    }

    fn array_mut(&mut self, number: usize) -> &mut PagedBytes {
        &mut self.layers[number].cells
    }
}

impl Type for ScalingBloom {
    const NAME: &str = "MBbloom--";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(rdb::SCALING);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.items as usize
    }

    fn heap_size(&self) -> usize {
        memory::of_vec(&self.layers) + self.page_bytes
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn load(reader: &mut Reader, _: &Header) -> Loaded<Self> {
        rdb::read_scaling(reader)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write_scaling(writer, self);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        copy.layers.iter_mut().for_each(|layer| layer.cells.unshare());
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        digest.of_type(Digest::MODULE).then_joined(self.stored_form(&self.header()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl ScalingBloom {
        fn add(&mut self, item: &[u8]) -> Result<()> {
            self.plan(item).map(|plan| plan.into_iter().for_each(|plan| self.apply(plan)))
        }

        fn to_bytes(&self) -> Vec<u8> {
            self.stored_form(&self.header()).flatten().copied().collect()
        }
    }

    fn grown(items: u32) -> ScalingBloom {
        let mut filter = ScalingBloom::new(20, 0.01, 2).unwrap();
        (0..items).for_each(|n| filter.add(&n.to_le_bytes()).unwrap());
        filter
    }

    #[test]
    fn growth_misses_nothing_and_keeps_to_the_error_rate() {
        let filter = grown(20_000);
        assert_eq!(filter.layers.len(), 10);
        assert!((0..20_000u32).all(|n| filter.contains(&n.to_le_bytes())));
        assert!((0..50_000u64).filter(|n| filter.contains(&n.to_le_bytes())).count() < 600);
    }

    #[test]
    fn the_stored_form_reads_back() {
        let bytes = grown(100).to_bytes();
        assert_eq!(ScalingBloom::from_bytes(&bytes).unwrap().to_bytes(), bytes);
    }

    #[test]
    fn a_damaged_form_is_refused_or_gives_a_filter_that_works() {
        let bytes = grown(50).to_bytes();
        for at in 0..bytes.len() {
            assert!(ScalingBloom::from_bytes(&bytes[..at]).is_err());
            for byte in [0, 1, 0xff] {
                let mut damaged = bytes.clone();
                damaged[at] = byte;
                if let Ok(mut filter) = ScalingBloom::from_bytes(&damaged) {
                    assert!(filter.add(b"item").is_err() || filter.contains(b"item"));
                }
            }
        }
    }
}
