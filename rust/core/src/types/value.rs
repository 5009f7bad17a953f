//! What a key can hold.
//!
//! A value is 16 bytes. Anything large sits behind a reference count, so that a snapshot or COPY
//! shares it and the first write afterwards makes the copy.

use triomphe::Arc;

use super::bloom::ScalingBloom;
use super::dict::Keyed;
use super::hash::Hash;
use super::list::List;
use super::set::Set;
use super::stream::Stream;
use super::string::{Str, StrRef};
use super::zset::SortedSet;
use crate::{memory, room};

/// What the keyspace needs to know of any value but a string. Every method takes constant time.
pub trait Object: Send + Sync {
    /// The number of elements.
    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes allocated beyond `size_of::<Self>()`, rounded by [`memory::allocation`].
    fn heap_size(&self) -> usize;

    /// At most what another collection of its elements takes, while that is being built.
    fn size_unpacked(&self) -> usize {
        self.heap_size() + self.len() * room::ITEM
    }

    /// The reply to OBJECT ENCODING.
    fn encoding(&self) -> &'static str;

    /// Whether the key stays when the last element goes.
    fn outlives_its_elements(&self) -> bool {
        false
    }

    /// If any element has a deadline of its own, a time no later than the earliest.
    fn element_deadline(&self) -> Option<i64> {
        None
    }

    fn storage(&self) -> Storage<'_> {
        Storage::Other
    }
}

/// Where an object keeps its elements, as far as prefetching cares.
pub enum Storage<'a> {
    Packed(&'a [u8]),
    Indexed(&'a dyn Keyed),
    Other,
}

/// A type with its own variant of [`Value`].
pub trait Stored: Into<Value> + 'static {
    const KIND: Kind;

    fn within(value: &Value) -> Option<&Self>;

    /// Mutable access, which first copies the object if it is shared.
    fn within_mut(value: &mut Value) -> Option<&mut Self>;
}

macro_rules! values {
    ($($variant:ident($object:ty) = $name:literal,)*) => {
        #[derive(Clone)]
        pub enum Value {
            String(Str),
            $($variant(Arc<$object>),)*
        }

        #[derive(Clone, Copy)]
        pub enum ValueRef<'a> {
            String(StrRef<'a>),
            $($variant(&'a $object),)*
        }

        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Kind {
            String,
            $($variant,)*
        }

        impl Kind {
            /// The reply to TYPE.
            pub fn name(self) -> &'static str {
                match self {
                    Self::String => "string",
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl Value {
            #[inline]
            pub fn as_ref(&self) -> ValueRef<'_> {
                match self {
                    Self::String(string) => ValueRef::String(string.as_ref()),
                    $(Self::$variant(object) => ValueRef::$variant(object),)*
                }
            }

            /// Whether an edit would copy it first.
            pub fn is_shared(&self) -> bool {
                match self {
                    Self::String(string) => string.is_shared(),
                    $(Self::$variant(object) => !object.is_unique(),)*
                }
            }

            #[inline]
            pub fn heap_size(&self) -> usize {
                match self {
                    Self::String(string) => string.heap_size(),
                    $(Self::$variant(object) => memory::of_shared::<$object>() + object.heap_size(),)*
                }
            }
        }

        impl<'a> ValueRef<'a> {
            pub fn kind(self) -> Kind {
                match self {
                    Self::String(_) => Kind::String,
                    $(Self::$variant(_) => Kind::$variant,)*
                }
            }

            /// The value, unless it is a string.
            #[inline]
            pub fn object(self) -> Option<&'a dyn Object> {
                match self {
                    Self::String(_) => None,
                    $(Self::$variant(object) => Some(object),)*
                }
            }

            pub fn encoding(self) -> &'static str {
                match self {
                    Self::String(string) => string.encoding(),
                    $(Self::$variant(object) => object.encoding(),)*
                }
            }
        }

        $(
            impl From<$object> for Value {
                fn from(object: $object) -> Self {
                    Self::$variant(Arc::new(object))
                }
            }

            impl Stored for $object {
                const KIND: Kind = Kind::$variant;

                #[inline]
                fn within(value: &Value) -> Option<&Self> {
                    if let Value::$variant(object) = value { Some(object) } else { None }
                }

                #[inline]
                fn within_mut(value: &mut Value) -> Option<&mut Self> {
                    if let Value::$variant(object) = value { Some(Arc::make_mut(object)) } else { None }
                }
            }
        )*
    };
}

values! {
    List(List) = "list",
    Hash(Hash) = "hash",
    Set(Set) = "set",
    SortedSet(SortedSet) = "zset",
    Stream(Stream) = "stream",
    Bloom(ScalingBloom) = "MBbloom--",
}

impl From<Str> for Value {
    fn from(string: Str) -> Self {
        Self::String(string)
    }
}

impl Stored for Str {
    const KIND: Kind = Kind::String;

    fn within(value: &Value) -> Option<&Self> {
        if let Value::String(string) = value { Some(string) } else { None }
    }

    fn within_mut(value: &mut Value) -> Option<&mut Self> {
        if let Value::String(string) = value { Some(string) } else { None }
    }
}

const _: () = assert!(size_of::<Value>() == 16);
