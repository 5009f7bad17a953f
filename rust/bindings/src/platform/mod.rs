//! All in the extension that is particular to an operating system or a processor.

pub mod descriptors;
