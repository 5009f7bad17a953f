//! An error that quotes a subcommand spells it as the client did, which no handler knows.

use pyo3::prelude::*;

use crate::errors::{CommandError, Failure};

const QUOTING: &str = "ERR unknown subcommand";

#[cold]
pub fn quote_as_sent(py: Python, failure: Failure, subcommand: &[u8]) -> Failure {
    let text = match &failure {
        Failure::Reply(error) => error.to_string(),
        Failure::Python(error) if error.is_instance_of::<CommandError>(py) => {
            error.value(py).to_string()
        }
        Failure::Python(_) => return failure,
    };
    match text.splitn(3, '\'').collect::<Vec<_>>()[..] {
        [head, quoted, rest]
            if head.starts_with(QUOTING) && quoted.as_bytes().eq_ignore_ascii_case(subcommand) =>
        {
            let sent = String::from_utf8_lossy(subcommand);
            Failure::Reply(format!("{head}'{sent}'{rest}").into())
        }
        _ => failure,
    }
}
