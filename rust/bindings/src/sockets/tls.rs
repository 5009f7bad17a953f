//! Passing a socket's bytes through the Python object that holds its TLS session.
//!
//! The session may act on its connection, so the socket is never borrowed during a call.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_net::Socket;

use crate::dispatch::ConnectionState;

#[inline]
pub fn session_of<'py>(py: Python<'py>, client: &ConnectionState) -> Option<Bound<'py, PyAny>> {
    Some(client.tls.borrow().as_ref()?.bind(py).clone())
}

/// Decrypt what the socket has read, onto the end of the client's input.
pub fn decrypt(client: &ConnectionState, session: &Bound<PyAny>) -> PyResult<()> {
    let ciphertext = client.with_socket(Socket::take_ciphertext).unwrap_or_default();
    if ciphertext.is_empty() {
        return Ok(());
    }
    let decrypted = session.call_method1(intern!(session.py(), "decrypt"), (ciphertext,))?;
    let (plaintext, has_ended): (Bound<PyBytes>, bool) = decrypted.extract()?;
    client.input.borrow_mut().extend(plaintext.as_bytes());
    if has_ended {
        client.with_socket(Socket::end_input);
    }
    Ok(())
}

/// If the socket has sent all its ciphertext, give it the next piece.
pub fn encrypt_next(client: &ConnectionState, session: &Bound<PyAny>) -> PyResult<()> {
    let py = session.py();
    let piece = client.with_socket(|socket| socket.take_plaintext(|it| PyBytes::new(py, it)));
    let Some(piece) = piece.flatten() else { return Ok(()) };
    let is_last = client.closing.get() && !client.running.get() && client.output_size() == 0;
    let ciphertext = session.call_method1(intern!(py, "encrypt"), (piece, is_last))?;
    let ciphertext = ciphertext.cast::<PyBytes>()?.as_bytes();
    client.with_socket(|socket| socket.queue_ciphertext(ciphertext));
    Ok(())
}
