//! Replies as the values that redis-py's own parsers give.

use std::ffi::CString;
use std::ops::Range;

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};
use russet_net::{Frame, ReplyLimits, ReplyReader};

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
    /// Where the aggregate's items start and end among the values that have been read.
    items: Range<usize>,
}

impl Decoder {
    /// Decode the next reply without recursion, since a script's reply may nest more deeply than a
    /// thread's stack allows.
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
                if let count @ 1.. = header.items() {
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

/// Cuts a stream of bytes into whole replies.
#[pyclass(module = "russet._core")]
pub struct ReplyBuffer(russet_net::ReplyBuffer);

#[pymethods]
impl ReplyBuffer {
    #[new]
    fn new() -> Self {
        Self(russet_net::ReplyBuffer::new(None))
    }

    /// A buffer for a peer that is not trusted: see [`ReplyLimits`].
    #[staticmethod]
    #[pyo3(signature = (*, longest_line, longest_string, most_items, deepest))]
    fn limited(
        longest_line: usize,
        longest_string: usize,
        most_items: usize,
        deepest: usize,
    ) -> Self {
        let limits = ReplyLimits { longest_line, longest_string, most_items, deepest };
        Self(russet_net::ReplyBuffer::new(Some(limits)))
    }

    #[pyo3(signature = (replies, /))]
    fn feed(&mut self, replies: &[u8]) -> PyResult<()> {
        self.0.feed(replies).map_err(|_| PyMemoryError::new_err(()))
    }

    fn __bool__(&self) -> bool {
        !self.0.unread().is_empty()
    }

    /// A copy of the bytes that have not been taken.
    fn unread<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        new_bytes(py, self.0.unread())
    }

    /// The next reply, if all of it has arrived. One that is malformed or over a limit raises
    /// `ValueError`.
    fn take<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let taken = self.0.take(|reply| new_bytes(py, reply));
        taken.map_err(|error| PyValueError::new_err(error.to_string()))?.transpose()
    }
}
