//! Passing a socket's bytes through the Python object that holds its TLS state.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::socket::with_socket;
use crate::dispatch::{ConnectionCore, ConnectionState};

/// Output is encrypted piece by piece, so that a large reply is not held twice.
const PLAINTEXT_AT_ONCE: usize = 256 << 10;

pub fn tls_of<'py>(connection: &Bound<'py, ConnectionCore>) -> Option<Bound<'py, PyAny>> {
    let py = connection.py();
    with_socket(connection.get().state.get(py), |socket| {
        Some(socket.tls.as_ref()?.bind(py).clone())
    })?
}

/// Add what was read to the client's input.
pub fn decrypt(client: &ConnectionState, tls: &Bound<PyAny>, ciphertext: Vec<u8>) -> PyResult<()> {
    let decrypted = tls.call_method1(intern!(tls.py(), "decrypt"), (ciphertext,))?;
    let (plaintext, ended): (Bound<PyBytes>, bool) = decrypted.extract()?;
    client.input.borrow_mut().bytes.extend_from_slice(plaintext.as_bytes());
    with_socket(client, |socket| {
        socket.ended |= ended;
        socket.hung_up |= ended;
    });
    Ok(())
}

/// Once the wire is clear, put the next piece on it. A handshake has output of its own.
pub fn encrypt_next(client: &ConnectionState, tls: &Bound<PyAny>) -> PyResult<()> {
    let py = tls.py();
    let piece = with_socket(client, |socket| {
        (socket.wire.len() == 0).then(|| {
            let piece = PyBytes::new(py, socket.plaintext.front(PLAINTEXT_AT_ONCE));
            socket.plaintext.advance(piece.as_bytes().len());
            piece
        })
    });
    let Some(piece) = piece.flatten() else { return Ok(()) };
    let is_last = client.closing.get() && !client.running.get() && client.output_size() == 0;
    let ciphertext = tls.call_method1(intern!(py, "encrypt"), (piece, is_last))?;
    let bytes = ciphertext.cast::<PyBytes>()?.as_bytes().to_vec();
    with_socket(client, |socket| socket.wire.bytes = bytes);
    Ok(())
}
