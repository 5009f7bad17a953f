//! What a key can hold, and the dispatch from there to its [`Type`].
//!
//! A value is 16 bytes. Anything large sits behind a reference count, so that a snapshot or COPY
//! shares it and the first write afterwards clones it.

use std::ops::Range;

use triomphe::Arc;

use super::all::{dispatch, dispatch_kind};
use super::string::{Str, StrRef};
use super::{Digest, Format, Kind, Storage, Type, Value, ValueRef};
use crate::codec::rdb::{self, Emit, FieldDeadlines, Header, Reader, Writer, tag};
use crate::keyspace::{Db, EventClass};
use crate::structures::listpack::Listpack;
use crate::structures::{Element, copies};
use crate::{Error, Result, memory};

/// A type with a row in the table, and so with a variant of [`Value`].
pub trait Stored: Type + Into<Value> {
    const KIND: Kind;
    /// What a [`Value`] allocates to hold one, beyond [`Type::heap_size`].
    const HOLDER_SIZE: usize;

    fn within(value: &Value) -> Option<&Self>;

    /// Mutable access, which first clones the value if it is shared.
    fn within_mut(value: &mut Value) -> Option<&mut Self>;
}

/// Defines the enums from the rows of the table, and two macros that match on every variant.
macro_rules! types {
    ($($(#[$only:meta])* $variant:ident($folder:ident::$type:ident),)*) => {
        use triomphe::Arc;

        use super::string::{Str, StrRef};
        use super::{Stored, Type};
        use crate::memory;

        #[derive(Clone)]
        pub enum Value {
            String(Str),
            $($(#[$only])* $variant(Arc<super::$folder::$type>),)*
        }

        #[derive(Clone, Copy)]
        pub enum ValueRef<'a> {
            String(StrRef<'a>),
            $($(#[$only])* $variant(&'a super::$folder::$type),)*
        }

        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Kind {
            String,
            $($(#[$only])* $variant,)*
        }

        /// Evaluate one expression for a string, and another for a value of any other type.
        macro_rules! dispatch {
            ($value:expr, $string:pat => $of_string:expr, $held:ident => $of_held:expr) => {
                match $value {
                    ValueRef::String($string) => $of_string,
                    $($(#[$only])* ValueRef::$variant($held) => $of_held,)*
                }
            };
        }

        /// Evaluate an expression in which `$alias` is the kind's [`Type`].
        macro_rules! dispatch_kind {
            ($kind:expr, $alias:ident => $result:expr) => {
                match $kind {
                    Kind::String => { type $alias = Str; $result }
                    $($(#[$only])* Kind::$variant => {
                        type $alias = super::$folder::$type;
                        $result
                    })*
                }
            };
        }

        pub(super) use {dispatch, dispatch_kind};

        impl Kind {
            pub const ALL: &[Self] = &[Self::String, $($(#[$only])* Self::$variant,)*];

            /// The name of the type's folder, which is the same in Rust and in Python.
            pub fn folder(self) -> &'static str {
                match self {
                    Self::String => "string",
                    $($(#[$only])* Self::$variant => stringify!($folder),)*
                }
            }
        }

        impl Value {
            #[inline]
            pub fn as_ref(&self) -> ValueRef<'_> {
                match self {
                    Self::String(string) => ValueRef::String(string.as_ref()),
                    $($(#[$only])* Self::$variant(held) => ValueRef::$variant(held),)*
                }
            }

            /// Whether an edit would clone it first.
            pub fn is_shared(&self) -> bool {
                match self {
                    Self::String(string) => string.is_shared(),
                    $($(#[$only])* Self::$variant(held) => !held.is_unique(),)*
                }
            }

            #[inline]
            pub fn heap_size(&self) -> usize {
                match self {
                    Self::String(string) => string.heap_size(),
                    $($(#[$only])* Self::$variant(held) => {
                        <super::$folder::$type>::HOLDER_SIZE + held.heap_size()
                    })*
                }
            }

            /// See [`Type::relocated`].
            pub fn relocated(&self) -> Self {
                match self {
                    Self::String(string) => string.relocated().into(),
                    $($(#[$only])* Self::$variant(held) => held.relocated().into(),)*
                }
            }
        }

        impl ValueRef<'_> {
            #[inline]
            pub fn kind(self) -> Kind {
                match self {
                    Self::String(_) => Kind::String,
                    $($(#[$only])* Self::$variant(_) => Kind::$variant,)*
                }
            }
        }

        $(
            $(#[$only])*
            impl From<super::$folder::$type> for Value {
                fn from(held: super::$folder::$type) -> Self {
                    Self::$variant(Arc::new(held))
                }
            }

            $(#[$only])*
            impl Stored for super::$folder::$type {
                const KIND: Kind = Kind::$variant;
                const HOLDER_SIZE: usize = memory::of_shared::<Self>();

                #[inline]
                fn within(value: &Value) -> Option<&Self> {
                    if let Value::$variant(held) = value { Some(held) } else { None }
                }

                #[inline]
                fn within_mut(value: &mut Value) -> Option<&mut Self> {
                    let Value::$variant(held) = value else { return None };
                    Some(super::value::unshared(held))
                }
            }
        )*
    };
}

pub(super) use types;

#[inline]
pub(super) fn unshared<T: Clone>(value: &mut Arc<T>) -> &mut T {
    if !value.is_unique() {
        copies::note(memory::of_shared::<T>());
    }
    Arc::make_mut(value)
}

impl Kind {
    /// For the `type_changed` event. To Redis, the values of all modules are of one type.
    #[inline]
    pub fn is_other_type_than(self, other: Self) -> bool {
        let is_of_a_module = |kind: Self| matches!(kind.format(), Format::Module(_));
        self != other && !(is_of_a_module(self) && is_of_a_module(other))
    }
}

/// Each method is that of [`Type`] with the same name.
impl Kind {
    pub fn name(self) -> &'static str {
        dispatch_kind!(self, T => T::NAME)
    }

    pub fn event_class(self) -> EventClass {
        dispatch_kind!(self, T => T::EVENT_CLASS)
    }

    pub fn format(self) -> Format {
        dispatch_kind!(self, T => T::FORMAT)
    }

    #[inline]
    pub fn outlives_its_elements(self) -> bool {
        dispatch_kind!(self, T => T::OUTLIVES_ITS_ELEMENTS)
    }

    pub fn is_unordered(self) -> bool {
        dispatch_kind!(self, T => T::IS_UNORDERED)
    }

    pub fn load(self, reader: &mut Reader, header: &Header) -> rdb::Result<Value> {
        dispatch_kind!(self, T => T::load(reader, header).map(Value::from))
    }

    pub fn expire_elements(self, db: &mut Db, position: usize) {
        dispatch_kind!(self, T => T::expire_elements(db, position))
    }

    pub fn renamed(self, db: &mut Db, old_key: &[u8], new_key: &[u8]) {
        dispatch_kind!(self, T => T::renamed(db, old_key, new_key))
    }

    #[inline]
    pub fn likely_element<W>(self, arguments: &[W]) -> Option<&W> {
        dispatch_kind!(self, T => T::likely_element(arguments))
    }
}

/// Likewise, where no comment says otherwise.
impl<'a> ValueRef<'a> {
    #[inline]
    pub fn len(self) -> usize {
        dispatch!(self, string => string.len(), held => held.len())
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether it is a collection whose key goes now that it has no elements.
    #[inline]
    pub fn is_exhausted(self) -> bool {
        !self.kind().outlives_its_elements() && self.is_empty()
    }

    /// A string's encoding depends on the length of its key.
    pub fn encoding(self, key: &[u8]) -> &'static str {
        dispatch!(self, string => string.encoding(key), held => held.encoding())
    }

    #[inline]
    pub fn tag(self, deadlines: FieldDeadlines) -> u8 {
        dispatch!(self, _ => tag::STRING, held => held.tag(deadlines))
    }

    #[inline]
    pub fn save(self, writer: &mut Writer, deadlines: FieldDeadlines) {
        dispatch!(self, string => string.save(writer), held => held.save(writer, deadlines))
    }

    pub fn save_key(self, writer: &mut Writer, key: &[u8]) {
        dispatch!(self, _ => (), held => held.save_key(writer, key))
    }

    pub fn linked_keys(self) -> Vec<&'a [u8]> {
        dispatch!(self, _ => Vec::new(), held => held.linked_keys())
    }

    pub fn detached(self) -> Option<Value> {
        dispatch!(self, _ => None, held => held.detached().map(Value::from))
    }

    pub fn digest(self, digest: Digest) -> Digest {
        dispatch!(self, string => string.digest(digest), held => held.digest(digest))
    }

    pub fn digest_metadata(self, digest: Digest) -> Digest {
        dispatch!(self, _ => digest, held => held.digest_metadata(digest))
    }

    #[inline]
    pub fn element_deadline(self) -> Option<i64> {
        dispatch!(self, _ => None, held => held.element_deadline())
    }

    pub fn emit_element_deadlines(self, key: &[u8], emit: Emit) {
        dispatch!(self, _ => (), held => held.emit_element_deadlines(key, emit))
    }

    pub fn each_member(
        self,
        distances: Range<usize>,
        reverse: bool,
        visit: impl FnMut(Element),
    ) -> Result<()> {
        dispatch!(self, _ => Err(Error::WRONG_TYPE), held => {
            held.each_member(distances, reverse, visit)
        })
    }

    /// Start to load the first cache line that lies outside the entry.
    #[inline]
    pub fn prefetch(self) {
        dispatch!(self, string => StrRef::prefetch(string), held => memory::prefetch(held))
    }

    #[inline]
    pub fn storage(self) -> Storage<'a> {
        dispatch!(self, _ => Storage::Other, held => held.storage())
    }

    pub fn listpack(self) -> Option<&'a Listpack> {
        dispatch!(self, _ => None, held => held.listpack())
    }

    pub fn debug_fields(self) -> String {
        dispatch!(self, _ => String::new(), held => held.debug_fields())
    }
}

impl From<Str> for Value {
    fn from(string: Str) -> Self {
        Self::String(string)
    }
}

impl Stored for Str {
    const KIND: Kind = Kind::String;
    const HOLDER_SIZE: usize = 0;

    fn within(value: &Value) -> Option<&Self> {
        if let Value::String(string) = value { Some(string) } else { None }
    }

    fn within_mut(value: &mut Value) -> Option<&mut Self> {
        if let Value::String(string) = value { Some(string) } else { None }
    }
}

const _: () = assert!(size_of::<Value>() == 16);
