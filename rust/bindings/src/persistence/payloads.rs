//! The payloads of DUMP and FUNCTION DUMP.

use pyo3::prelude::*;
use russet_core::Error;
use russet_core::codec::rdb::payload;

use crate::errors::Outcome;
use crate::strings::Strings;

const BAD_FRAME: Error = Error::new("ERR DUMP payload version or checksum are wrong");

#[pyfunction]
pub fn dump_functions(libraries: Strings) -> Vec<u8> {
    payload::of_functions(&libraries)
}

#[pyfunction]
pub fn undump_functions(dumped: &[u8]) -> Outcome<Vec<Vec<u8>>> {
    let (body, _) = payload::open(dumped).ok_or(BAD_FRAME)?;
    Ok(payload::functions_in(body)
        .map_err(|damage| Error::from(format!("ERR {}", damage.cause)))?)
}
