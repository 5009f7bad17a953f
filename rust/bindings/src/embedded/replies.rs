//! Replies as the values that redis-py's own parsers give.

use std::ffi::CString;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};
use russet_core::codec::resp::{Frame, ReplyReader};

#[pyclass(frozen, module = "russet._core")]
pub struct Decoder {
    /// An encoding and its error handler, if strings become text.
    codec: Option<(CString, CString)>,
    /// Makes the exception that stands for an error reply.
    make_error: Py<PyAny>,
}

#[pymethods]
impl Decoder {
    #[new]
    fn new(codec: Option<(String, String)>, make_error: Py<PyAny>) -> PyResult<Self> {
        let codec = match codec {
            Some((encoding, errors)) => Some((CString::new(encoding)?, CString::new(errors)?)),
            None => None,
        };
        Ok(Self { codec, make_error })
    }

    /// The value of one whole reply. With `raw`, strings stay bytes.
    #[inline]
    pub fn decode<'py>(
        &self,
        py: Python<'py>,
        reply: &[u8],
        raw: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.next_value(py, &mut ReplyReader::new(reply), raw)
    }
}

impl Decoder {
    fn next_value<'py>(
        &self,
        py: Python<'py>,
        frames: &mut ReplyReader,
        raw: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let frame = frames.next().ok_or_else(|| PyValueError::new_err("the reply is cut short"))?;
        let mut item = || self.next_value(py, frames, raw);
        Ok(match frame {
            Frame::Bulk(text) | Frame::Status(text) | Frame::Verbatim { text, .. } => {
                let bytes = PyBytes::new(py, text).into_any();
                match self.codec.as_ref().filter(|_| !raw) {
                    Some((encoding, errors)) => {
                        PyString::from_encoded_object(&bytes, Some(encoding), Some(errors))?
                            .into_any()
                    }
                    None => bytes,
                }
            }
            Frame::Int(value) => PyInt::new(py, value).into_any(),
            Frame::Null => py.None().into_bound(py),
            Frame::Double(value) => PyFloat::new(py, value).into_any(),
            Frame::Boolean(value) => PyBool::new(py, value).to_owned().into_any(),
            Frame::BigNumber(digits) => py.get_type::<PyInt>().call1((digits,))?,
            Frame::Error(text) => {
                self.make_error.bind(py).call1((String::from_utf8_lossy(text),))?
            }
            Frame::Array(len) | Frame::Set(len) | Frame::Push(len) => {
                PyList::new(py, (0..len).map(|_| item()).collect::<PyResult<Vec<_>>>()?)?.into_any()
            }
            Frame::Map(len) | Frame::Attribute(len) => {
                let map = PyDict::new(py);
                for _ in 0..len {
                    map.set_item(item()?, item()?)?;
                }
                if matches!(frame, Frame::Map(_)) { map.into_any() } else { item()? }
            }
        })
    }
}

/// Cuts a stream of bytes into whole replies, reading each byte once however they arrive.
#[pyclass(module = "russet._core")]
#[derive(Default)]
pub struct ReplyBuffer {
    bytes: Vec<u8>,
    start: usize,
    /// Where the frames of the next reply have been read up to, and how many it still lacks.
    scanned: usize,
    missing: usize,
}

#[pymethods]
impl ReplyBuffer {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        self.scanned -= std::mem::take(&mut self.start);
        self.bytes.extend_from_slice(bytes);
    }

    fn __bool__(&self) -> bool {
        self.start < self.bytes.len()
    }

    /// The next reply, if all of it has arrived.
    fn take<'py>(&mut self, py: Python<'py>) -> Option<Bound<'py, PyBytes>> {
        let mut frames = ReplyReader::new(&self.bytes[self.scanned..]);
        self.missing = self.missing.max(1);
        while self.missing > 0 {
            self.missing += match frames.next()? {
                Frame::Array(len) | Frame::Set(len) | Frame::Push(len) => len,
                Frame::Map(len) => 2 * len,
                Frame::Attribute(len) => 2 * len + 1,
                _ => 0,
            };
            self.missing -= 1;
            self.scanned = self.bytes.len() - frames.remaining().len();
        }
        let reply = PyBytes::new(py, &self.bytes[self.start..self.scanned]);
        self.start = self.scanned;
        if self.start == self.bytes.len() {
            *self = Self::default();
        }
        Some(reply)
    }
}
