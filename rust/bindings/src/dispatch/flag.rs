//! The bits of the command flags that the loop reads.
//!
//! Python's `Flag` takes these bits by name, and gives its other members the bits above them.

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident = $place:literal,)*) => {
        $($(#[$doc])* pub const $name: u64 = 1 << $place;)*
        pub const BY_NAME: &[(&str, u64)] = &[$((stringify!($name), $name)),*];
    };
}

flags! {
    /// Every command has this flag, so that a mask can select them all.
    ANY = 0,
    DENYOOM = 1,
    BLOCKING = 2,
    COMPOUND = 3,
    KEYED = 4,
    WRITE = 5,
    ADMIN = 6,
    NOSCRIPT = 7,
    NO_MULTI = 8,
    NEVER_QUEUED = 9,
}
