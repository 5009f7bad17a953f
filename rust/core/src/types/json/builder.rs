//! Making a document from the inside out, as a parser or a file's reader meets its values.
//!
//! Values are packed into one buffer as they come. A container that outgrows that takes its part of
//! the buffer away as nodes, so the buffer holds at most 2 KB for each open container.

use triomphe::Arc;

use super::items::{Items, NODES_A_LEAF, NUMBERS_A_LEAF, Part};
use super::members::Members;
use super::node::Node;
use super::number::{Cell, Number};
use super::packed::{self, HEADER};
use super::packing::Packing;
use super::value::JsonRef;
use super::{Json, LARGEST_DOCUMENT, TOO_LARGE};
use crate::{Result, room};

const FEW_NUMBERS: usize = 16;

pub struct Builder {
    buffer: Vec<u8>,
    /// About how many bytes have left the buffer.
    claimed: u64,
}

/// A finished value, which must be given to its container before another is begun.
pub enum Piece {
    Number(Number),
    /// It lies in the buffer, from here to the end.
    Packed(usize),
    Large(Node),
}

/// An array in the making. Its elements are, in order: `leaves`, and then one of `numbers` while it is
/// uniform, the buffer while it is small, or `nodes`.
pub struct OpenArray {
    start: usize,
    len: usize,
    uniformity: Uniformity,
    numbers: Vec<Number>,
    nodes: Vec<Node>,
    leaves: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Uniformity {
    /// The first element will tell.
    Undecided,
    Uniform(Cell),
    Mixed,
}

pub struct OpenObject {
    start: usize,
    len: usize,
    /// A bit for the hash of each packed name, so that few need a search for a duplicate.
    seen: [u64; 8],
    /// Once it is large: the members, and the position of the one whose value comes next.
    large: Option<(Box<Members>, usize)>,
}

impl Builder {
    /// For a source of about so many bytes.
    pub fn new(size: usize) -> Self {
        Self { buffer: Vec::with_capacity(size.min(packed::LARGEST) + 64), claimed: 0 }
    }

    pub fn finish(mut self, root: Piece) -> Json {
        Json(self.take(root))
    }

    /// Anything but an array or an object.
    #[inline]
    pub fn scalar(&mut self, value: JsonRef) -> Result<Piece> {
        let start = self.buffer.len();
        if packed::write(&mut self.buffer, value).is_some() {
            return Ok(Piece::Packed(start));
        }
        self.claim(value.size())?;
        Ok(Piece::Large(value.into()))
    }

    #[inline]
    pub fn open_array(&mut self, uniformity: Uniformity) -> OpenArray {
        let (numbers, nodes, leaves) = Default::default();
        OpenArray { start: self.open(), len: 0, uniformity, numbers, nodes, leaves }
    }

    #[inline(always)]
    pub fn push(&mut self, array: &mut OpenArray, piece: Piece) -> Result<()> {
        // Vectors are the longest arrays by far.
        match (&piece, array.uniformity) {
            (&Piece::Number(float @ Number::Float(_)), Uniformity::Uniform(Cell::F64)) => {
                self.push_uniform(array, float, Cell::F64)
            }
            _ => self.push_any(array, piece),
        }
    }

    fn push_any(&mut self, array: &mut OpenArray, piece: Piece) -> Result<()> {
        let cell = match (&piece, array.uniformity) {
            (&Piece::Number(number), Uniformity::Uniform(cell)) => cell.admitting(number),
            (&Piece::Number(number), Uniformity::Undecided) => Some(Cell::narrowest(number)),
            _ => None,
        };
        match (cell, piece) {
            (Some(cell), Piece::Number(number)) => self.push_uniform(array, number, cell),
            (_, piece) if array.numbers.is_empty() => self.push_mixed(array, piece),
            (_, piece) => self.end_uniformity(array, piece),
        }
    }

    /// Add a number that `cell` holds, as it does all that came before.
    #[inline]
    pub fn push_uniform(
        &mut self,
        array: &mut OpenArray,
        number: Number,
        cell: Cell,
    ) -> Result<()> {
        if array.numbers.len() == array.numbers.capacity() {
            self.make_room(array, cell)?;
        }
        array.uniformity = Uniformity::Uniform(cell);
        array.numbers.push(number);
        array.len += 1;
        Ok(())
    }

    #[inline(never)]
    fn make_room(&mut self, array: &mut OpenArray, cell: Cell) -> Result<()> {
        match array.numbers.len() {
            0 => array.numbers.reserve_exact(FEW_NUMBERS),
            len @ 1..NUMBERS_A_LEAF => array.numbers.reserve_exact(NUMBERS_A_LEAF - len),
            _ => {
                self.add_leaf(&mut array.leaves, Part::of_numbers(&array.numbers, cell))?;
                array.numbers.clear();
            }
        }
        Ok(())
    }

    pub fn close_array(&mut self, mut array: OpenArray) -> Result<Piece> {
        let cell = if let Uniformity::Uniform(cell) = array.uniformity { Some(cell) } else { None };
        let last = match cell {
            Some(cell) if array.len <= packed::MOST_NUMBERS => {
                let packing = Packing::pack(&array.numbers, cell, &mut self.buffer);
                return Ok(
                    self.close(array.start, packed::numbers_header(cell, packing, array.len))
                );
            }
            Some(cell) => Part::of_numbers(&array.numbers, cell),
            None if array.is_large() => {
                array.nodes.shrink_to_fit();
                Part::of_nodes(array.nodes)
            }
            None => {
                let size = self.buffer.len() - array.start;
                return Ok(self.close(array.start, packed::header(packed::ARRAY, size, array.len)));
            }
        };
        self.add_leaf(&mut array.leaves, last)?;
        self.buffer.truncate(array.start);
        Ok(Piece::Large(Node::Array(Arc::new(Items::from_leaves(cell, array.leaves)))))
    }

    #[inline]
    pub fn open_object(&mut self) -> OpenObject {
        OpenObject { start: self.open(), len: 0, seen: [0; _], large: None }
    }

    /// Begin a member. A name that comes again keeps its first place, and takes its last value.
    #[inline]
    pub fn name(&mut self, object: &mut OpenObject, name: &[u8]) -> Result<()> {
        if object.large.is_none() {
            let is_new = !object.may_have(name)
                || packed::find_member(&self.buffer[object.start..], name).is_none();
            if is_new && packed::write(&mut self.buffer, JsonRef::String(name)).is_some() {
                object.len += 1;
                return Ok(());
            }
        }
        self.claim(name.len() + 3 * size_of::<Node>())?;
        let (members, position) = self.enlarge(object);
        *position = members.find_or_add(name);
        Ok(())
    }

    /// End a member.
    #[inline]
    pub fn value(&mut self, object: &mut OpenObject, mut piece: Piece) -> Result<()> {
        if object.large.is_none() {
            piece = self.pack(piece);
            if self.fits(object.start, &piece) {
                return Ok(());
            }
        }
        let node = self.take(piece);
        if object.large.is_none() {
            self.buffer.push(packed::NULL);
        }
        self.claim_packed(&node)?;
        let (members, position) = self.enlarge(object);
        members.edit(*position, |value| *value = node);
        Ok(())
    }

    #[inline]
    pub fn close_object(&mut self, object: OpenObject) -> Piece {
        let Some((members, _)) = object.large else {
            let size = self.buffer.len() - object.start;
            return self.close(object.start, packed::header(packed::OBJECT, size, object.len));
        };
        self.buffer.truncate(object.start);
        Piece::Large(Node::Object(Arc::new(*members)))
    }

    #[inline]
    fn open(&mut self) -> usize {
        self.buffer.extend_from_slice(&[0; HEADER]);
        self.buffer.len() - HEADER
    }

    #[inline]
    fn close(&mut self, start: usize, header: [u8; HEADER]) -> Piece {
        self.buffer[start..][..HEADER].copy_from_slice(&header);
        Piece::Packed(start)
    }

    #[inline]
    fn pack(&mut self, piece: Piece) -> Piece {
        let Piece::Number(number) = piece else { return piece };
        let start = self.buffer.len();
        packed::write_number(&mut self.buffer, number);
        Piece::Packed(start)
    }

    /// Whether the container that starts there stays packed, with this piece.
    #[inline]
    fn fits(&self, start: usize, piece: &Piece) -> bool {
        matches!(piece, Piece::Packed(_)) && self.buffer.len() - start <= packed::LARGEST
    }

    fn take(&mut self, piece: Piece) -> Node {
        match piece {
            Piece::Number(number) => number.into(),
            Piece::Large(node) => node,
            Piece::Packed(start) => {
                let node = Node::packed(&self.buffer[start..]);
                self.buffer.truncate(start);
                node
            }
        }
    }

    #[inline]
    fn push_mixed(&mut self, array: &mut OpenArray, mut piece: Piece) -> Result<()> {
        array.uniformity = Uniformity::Mixed;
        array.len += 1;
        if !array.is_large() {
            piece = self.pack(piece);
            if self.fits(array.start, &piece) {
                return Ok(());
            }
        }
        self.push_large(array, piece)
    }

    fn push_large(&mut self, array: &mut OpenArray, piece: Piece) -> Result<()> {
        let last = self.take(piece);
        let bytes = self.buffer.split_off(array.start + HEADER);
        let mut rest = &bytes[..];
        let earlier = std::iter::from_fn(|| (!rest.is_empty()).then(|| packed::take(&mut rest)));
        for node in earlier.map(Node::packed).chain([last]) {
            if array.nodes.len() == NODES_A_LEAF {
                let nodes = std::mem::replace(&mut array.nodes, Vec::with_capacity(NODES_A_LEAF));
                self.add_leaf(&mut array.leaves, Part::of_nodes(nodes))?;
            }
            self.claim_packed(&node)?;
            array.nodes.push(node);
        }
        Ok(())
    }

    /// Add the first element that the numbers before it cannot share a type with.
    #[cold]
    fn end_uniformity(&mut self, array: &mut OpenArray, piece: Piece) -> Result<()> {
        let node = self.take(piece);
        array.len -= array.numbers.len();
        for number in std::mem::take(&mut array.numbers) {
            self.push_mixed(array, Piece::Number(number))?;
        }
        let Node::Packed(bytes) = &node else { return self.push_mixed(array, Piece::Large(node)) };
        self.buffer.extend_from_slice(bytes);
        self.push_mixed(array, Piece::Packed(self.buffer.len() - bytes.len()))
    }

    fn add_leaf(&mut self, leaves: &mut Vec<Part>, leaf: Part) -> Result<()> {
        self.claim(leaf.own_size()).map(|()| leaves.push(leaf))
    }

    fn enlarge<'a>(&mut self, object: &'a mut OpenObject) -> &'a mut (Box<Members>, usize) {
        object.large.get_or_insert_with(|| {
            let mut rest = &self.buffer[object.start + HEADER..];
            let mut member = |_| {
                (packed::string(packed::take(&mut rest)), packed::read(packed::take(&mut rest)))
            };
            let members = (0..object.len).map(&mut member).collect();
            self.buffer.truncate(object.start + HEADER);
            (Box::new(members), object.len.saturating_sub(1))
        })
    }

    /// A large value was claimed part by part, as it was made.
    fn claim_packed(&mut self, node: &Node) -> Result<()> {
        if let Node::Packed(bytes) = node { self.claim(bytes.heap_size()) } else { Ok(()) }
    }

    fn claim(&mut self, bytes: usize) -> Result<()> {
        self.claimed += bytes as u64;
        if self.claimed <= LARGEST_DOCUMENT { room::claim(bytes) } else { Err(TOO_LARGE) }
    }
}

impl OpenArray {
    #[inline]
    pub fn uniformity(&self) -> Uniformity {
        self.uniformity
    }

    #[inline]
    fn is_large(&self) -> bool {
        !self.nodes.is_empty() || !self.leaves.is_empty()
    }
}

impl OpenObject {
    /// Note a name, and say whether it may have been noted before.
    #[inline]
    fn may_have(&mut self, name: &[u8]) -> bool {
        let mix = |hash: usize, &byte: &u8| hash.wrapping_mul(31).wrapping_add(byte.into());
        let hash = name.iter().fold(name.len(), mix);
        let (word, bit) = (&mut self.seen[hash / 64 % 8], 1 << (hash % 64));
        std::mem::replace(word, *word | bit) & bit != 0
    }
}
