//! What a handler returns, and its encoding.
//!
//! `None`, `bytes`, `str`, `int`, `float`, lists, tuples and dicts stand for themselves, and a
//! `bool` is 0 or 1. A [`Reply`] is anything else that RESP3 can say.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use russet_core::codec::resp::{Protocol, ReplyWriter};

use crate::errors::{Failure, text_bytes};

#[pyclass(frozen, module = "russet._core")]
pub struct Reply(Shape);

enum Shape {
    /// Frames in the protocol of the running command.
    Encoded(Vec<u8>),
    NullArray,
    Boolean(bool),
    BigNumber(Vec<u8>),
    Verbatim(Vec<u8>),
    Set(Vec<Py<PyAny>>),
    Push(Vec<Py<PyAny>>),
    Frames(Vec<Py<PyAny>>),
    Pairs(Vec<(Py<PyAny>, Py<PyAny>)>),
    Map(Vec<(Py<PyAny>, Py<PyAny>)>),
    Attribute(Py<PyAny>, Py<PyAny>),
}

impl Reply {
    pub fn encoded(frames: Vec<u8>) -> Self {
        Self(Shape::Encoded(frames))
    }

    fn line(write: impl FnOnce(&mut ReplyWriter)) -> Self {
        let mut frames = Vec::new();
        write(&mut ReplyWriter::new(&mut frames, Protocol::default()));
        Self::encoded(frames)
    }

    #[inline]
    fn write(&self, py: Python, out: &mut ReplyWriter) -> PyResult<()> {
        let all = |items: &[Py<PyAny>], out: &mut ReplyWriter| {
            items.iter().try_for_each(|item| encode(item.bind(py), out))
        };
        match &self.0 {
            Shape::Encoded(frames) => out.encoded(frames),
            Shape::NullArray => out.null_array(),
            Shape::Boolean(value) => out.boolean(*value),
            Shape::BigNumber(digits) => out.big_number(digits),
            Shape::Verbatim(text) => out.verbatim(*b"txt", text),
            Shape::Attribute(name, value) => {
                if out.is_resp3() {
                    out.encoded(b"|1\r\n");
                    encode(name.bind(py), out)?;
                    encode(value.bind(py), out)?;
                }
            }
            Shape::Frames(items) => all(items, out)?,
            Shape::Set(items) => {
                out.set(items.len());
                all(items, out)?;
            }
            Shape::Push(items) => {
                out.push(items.len());
                all(items, out)?;
            }
            Shape::Pairs(pairs) | Shape::Map(pairs) => {
                let is_map = matches!(self.0, Shape::Map(_));
                if is_map {
                    out.map(pairs.len())
                } else {
                    out.pairs(pairs.len())
                }
                for (first, second) in pairs {
                    if !is_map {
                        out.pair();
                    }
                    encode(first.bind(py), out)?;
                    encode(second.bind(py), out)?;
                }
            }
        }
        Ok(())
    }
}

#[pymethods]
impl Reply {
    #[staticmethod]
    fn status(text: &Bound<PyString>) -> PyResult<Self> {
        text_bytes(text).map(|text| Self::line(|out| out.status(&text)))
    }

    #[staticmethod]
    fn error(text: &Bound<PyString>) -> PyResult<Self> {
        text_bytes(text).map(|text| Self::line(|out| out.error(&text)))
    }

    #[staticmethod]
    fn null_array() -> Self {
        Self(Shape::NullArray)
    }

    #[staticmethod]
    fn boolean(value: bool) -> Self {
        Self(Shape::Boolean(value))
    }

    #[staticmethod]
    fn big_number(digits: &[u8]) -> Self {
        Self(Shape::BigNumber(digits.to_vec()))
    }

    #[staticmethod]
    fn verbatim(text: &Bound<PyString>) -> PyResult<Self> {
        Ok(Self(Shape::Verbatim(text_bytes(text)?)))
    }

    #[staticmethod]
    fn set(items: Vec<Py<PyAny>>) -> Self {
        Self(Shape::Set(items))
    }

    #[staticmethod]
    fn push(items: Vec<Py<PyAny>>) -> Self {
        Self(Shape::Push(items))
    }

    #[staticmethod]
    fn frames(items: Vec<Py<PyAny>>) -> Self {
        Self(Shape::Frames(items))
    }

    #[staticmethod]
    fn pairs(pairs: Vec<(Py<PyAny>, Py<PyAny>)>) -> Self {
        Self(Shape::Pairs(pairs))
    }

    #[staticmethod]
    fn map(pairs: Vec<(Py<PyAny>, Py<PyAny>)>) -> Self {
        Self(Shape::Map(pairs))
    }

    /// A remark on the frame that follows. RESP2 has none.
    #[staticmethod]
    fn attribute(name: Py<PyAny>, value: Py<PyAny>) -> Self {
        Self(Shape::Attribute(name, value))
    }
}

pub fn encode(value: &Bound<PyAny>, out: &mut ReplyWriter) -> PyResult<()> {
    if let Ok(reply) = value.cast_exact::<Reply>() {
        reply.get().write(value.py(), out)?;
    } else if value.is_instance_of::<PyInt>() {
        out.int(value.extract()?);
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        out.bulk(bytes.as_bytes());
    } else if value.is_none() {
        out.null();
    } else if let Ok(list) = value.cast::<PyList>() {
        out.array(list.len());
        list.iter().try_for_each(|item| encode(&item, out))?;
    } else if let Ok(tuple) = value.cast::<PyTuple>() {
        out.array(tuple.len());
        tuple.iter_borrowed().try_for_each(|item| encode(&item, out))?;
    } else if let Ok(number) = value.cast_exact::<PyFloat>() {
        out.double(number.value());
    } else if let Ok(text) = value.cast::<PyString>() {
        match text.to_str() {
            Ok(text) => out.bulk(text.as_bytes()),
            Err(_) => out.bulk(&text_bytes(text)?),
        }
    } else if let Ok(dict) = value.cast::<PyDict>() {
        out.map(dict.len());
        for (key, item) in dict {
            encode(&key, out)?;
            encode(&item, out)?;
        }
    } else {
        return Err(PyTypeError::new_err(format!("{} is not a reply", value.get_type())));
    }
    Ok(out.check().map_err(Failure::from)?)
}
