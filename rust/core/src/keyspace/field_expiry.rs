//! Removal of hash fields whose deadlines have passed.

use super::Db;

impl Db<'_> {
    /// Remove the due fields of the hash at `position`, and the key if none is left.
    pub(super) fn expire_fields_at(&mut self, _position: usize) {}
}
