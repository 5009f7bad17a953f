//! An error that quotes a subcommand spells it as the client did, which no handler knows.

use pyo3::prelude::*;

use crate::errors::{CommandError, Failure};

const QUOTING: &str = "ERR unknown subcommand or wrong number of arguments for '";

#[cold]
pub fn quote_as_sent(py: Python, failure: Failure, subcommand: &[u8]) -> Failure {
    let text = match &failure {
        Failure::Reply(error) => error.to_string(),
        Failure::Python(error) if error.is_instance_of::<CommandError>(py) => {
            error.value(py).to_string()
        }
        Failure::Python(_) => return failure,
    };
    match text.strip_prefix(QUOTING).and_then(|rest| rest.split_once('\'')) {
        Some((quoted, rest)) if quoted.as_bytes().eq_ignore_ascii_case(subcommand) => {
            let sent = String::from_utf8_lossy(subcommand);
            Failure::Reply(format!("{QUOTING}{sent}'{rest}").into())
        }
        _ => failure,
    }
}
