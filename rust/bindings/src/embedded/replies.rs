//! Replies as the values that redis-py's own parsers give.

use std::ffi::CString;
use std::ops::Range;

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};
use russet_core::codec::resp::{Frame, ReplyReader};
use russet_core::room;

use crate::strings::new_bytes;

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

/// An aggregate that lacks items yet.
struct Open<'a> {
    header: Frame<'a>,
    /// Where its items start and end among those that have been read.
    items: Range<usize>,
}

impl Decoder {
    /// It does not recurse: a script's reply may nest more deeply than a thread's stack allows.
    pub(super) fn next_value<'py>(
        &self,
        py: Python<'py>,
        frames: &mut ReplyReader,
        raw: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (mut open, mut items) = (Vec::<Open>::new(), Vec::new());
        loop {
            let value = if let Some(whole) = open.pop_if(|last| last.items.end == items.len()) {
                self.value(py, whole.header, items.drain(whole.items), raw)?
            } else {
                let header =
                    frames.next().ok_or_else(|| PyValueError::new_err("the reply is cut short"))?;
                if let count @ 1.. = items_after(&header) {
                    open.push(Open { header, items: items.len()..items.len() + count });
                    items.try_reserve(count).map_err(|_| PyMemoryError::new_err(()))?;
                    continue;
                }
                self.value(py, header, std::iter::empty(), raw)?
            };
            if open.is_empty() {
                return Ok(value);
            }
            items.push(value);
        }
    }

    #[inline]
    fn value<'py>(
        &self,
        py: Python<'py>,
        frame: Frame,
        mut items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
        raw: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        Ok(match frame {
            Frame::Bulk(text) | Frame::Status(text) | Frame::Verbatim { text, .. } => {
                let bytes = new_bytes(py, text)?.into_any();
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
            Frame::Array(_) | Frame::Set(_) | Frame::Push(_) => PyList::new(py, items)?.into_any(),
            Frame::Map(_) => {
                let map = PyDict::new(py);
                while let (Some(key), Some(value)) = (items.next(), items.next()) {
                    map.set_item(key, value)?;
                }
                map.into_any()
            }
            Frame::Attribute(_) => items.last().expect("a value follows its attributes"),
        })
    }
}

/// How many values belong to a frame.
#[inline]
fn items_after(frame: &Frame) -> usize {
    match frame {
        Frame::Array(len) | Frame::Set(len) | Frame::Push(len) => *len,
        Frame::Map(len) => 2 * len,
        Frame::Attribute(len) => 2 * len + 1,
        _ => 0,
    }
}

/// Finds where replies end, reading each byte once however they arrive.
#[derive(Default)]
pub(super) struct Framing {
    /// Where the frames of the next reply have been read up to, and how many it still lacks.
    scanned: usize,
    missing: usize,
}

impl Framing {
    /// Where the next reply ends, if all of it has arrived.
    pub(super) fn next_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut frames = ReplyReader::new(&bytes[self.scanned..]);
        self.missing = self.missing.max(1);
        while self.missing > 0 {
            self.missing += items_after(&frames.next()?);
            self.missing -= 1;
            self.scanned = bytes.len() - frames.remaining().len();
        }
        Some(self.scanned)
    }
}

/// Cuts a stream of bytes into whole replies.
#[pyclass(module = "russet._core")]
#[derive(Default)]
pub struct ReplyBuffer {
    bytes: Vec<u8>,
    start: usize,
    framing: Framing,
}

#[pymethods]
impl ReplyBuffer {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn feed(&mut self, bytes: &[u8]) -> PyResult<()> {
        self.bytes.drain(..self.start);
        self.framing.scanned -= std::mem::take(&mut self.start);
        room::append(&mut self.bytes, bytes).map_err(|_| PyMemoryError::new_err(()))
    }

    fn __bool__(&self) -> bool {
        self.start < self.bytes.len()
    }

    /// The next reply, if all of it has arrived.
    fn take<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let Some(end) = self.framing.next_end(&self.bytes) else { return Ok(None) };
        let reply = new_bytes(py, &self.bytes[self.start..end]);
        self.start = end;
        if self.start == self.bytes.len() {
            *self = Self::default();
        }
        reply.map(Some)
    }
}
