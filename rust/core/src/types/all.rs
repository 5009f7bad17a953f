//! The table of types: a variant, a folder and a [`Type`](super::Type) for each.

use super::keyless::Loader;

// Strings are the first row of every table, since they can lie in an entry.
super::value::types! {
    List(list::List),
    Set(set::Set),
    Hash(hash::Hash),
    SortedSet(zset::SortedSet),
    Stream(stream::Stream),
    Array(array::Array),
    Bloom(bloom::Chain),
    EarlierBloom(bloom::ScalingBloom),
    Cuckoo(cuckoo::Cuckoo),
    CountMin(cms::CountMin),
    TopK(topk::TopK),
    TDigest(tdigest::TDigest),
    TimeSeries(timeseries::Series),
    Json(json::Json),
    #[cfg(test)]
    Link(link::Link),
}

/// One for each [`Keyless`](super::Keyless) state.
pub(super) const KEYLESS: &[Loader] = &[
    #[cfg(test)]
    Loader::of::<super::link::Bookmarks>(),
];
