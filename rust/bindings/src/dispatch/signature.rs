//! Turning a request's arguments into a handler's, as the handler's annotations describe.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString, PyTuple};
use russet_core::Error;
use russet_core::codec::numbers::{parse_float, parse_int};
use smallvec::SmallVec;

use crate::errors::Outcome;
use crate::strings::new_bytes;
use crate::words::Words;

type Values<'py> = SmallVec<[Bound<'py, PyAny>; 12]>;

/// How one argument becomes a Python value.
#[pyclass(frozen, module = "russet._core")]
pub struct Converter(Conversion);

enum Conversion {
    Bytes,
    Int { min: i64, max: i64, malformed: Error, out_of_range: Error },
    Float { malformed: Error },
    Word { words: Vec<(String, Py<PyAny>)>, unknown: Error },
    Parsed(Py<PyAny>),
}

#[pymethods]
impl Converter {
    #[staticmethod]
    fn verbatim() -> Self {
        Self(Conversion::Bytes)
    }

    #[staticmethod]
    fn integer(min: i64, max: i64, malformed: String, out_of_range: String) -> Self {
        Self(Conversion::Int {
            min,
            max,
            malformed: malformed.into(),
            out_of_range: out_of_range.into(),
        })
    }

    #[staticmethod]
    fn double(malformed: String) -> Self {
        Self(Conversion::Float { malformed: malformed.into() })
    }

    #[staticmethod]
    fn word(words: Vec<(String, Py<PyAny>)>, unknown: String) -> Self {
        Self(Conversion::Word { words, unknown: unknown.into() })
    }

    #[staticmethod]
    fn parsed(parse: Py<PyAny>) -> Self {
        Self(Conversion::Parsed(parse))
    }

    #[inline]
    fn __call__<'py>(&self, py: Python<'py>, argument: &[u8]) -> Outcome<Bound<'py, PyAny>> {
        Ok(match &self.0 {
            Conversion::Bytes => new_bytes(py, argument)?.into_any(),
            Conversion::Int { min, max, malformed, out_of_range } => match parse_int(argument) {
                Some(value) if (*min..=*max).contains(&value) => PyInt::new(py, value).into_any(),
                Some(_) => return Err(out_of_range.clone().into()),
                None => return Err(malformed.clone().into()),
            },
            Conversion::Float { malformed } => {
                PyFloat::new(py, parse_float(argument).ok_or_else(|| malformed.clone())?).into_any()
            }
            Conversion::Word { words, unknown } => {
                let found = words.iter().find(|word| is_word(argument, &word.0));
                found.ok_or_else(|| unknown.clone())?.1.bind(py).clone()
            }
            Conversion::Parsed(parse) => parse.bind(py).call1((argument,))?,
        })
    }
}

/// A word that may follow the positional arguments, and sets one keyword parameter.
#[derive(FromPyObject)]
struct Keyword {
    word: String,
    parameter: usize,
    /// The parameter's value, if the word takes no operands.
    constant: Py<PyAny>,
    operands: Vec<Py<Converter>>,
    /// The word is refused if its parameter has been set before.
    once: bool,
}

#[pyclass(frozen, module = "russet._core")]
pub struct Signature {
    positional: Vec<Py<Converter>>,
    variadic: Option<Py<Converter>>,
    /// What follows the positional arguments is passed as [`Words`].
    packs_rest: bool,
    keywords: Vec<Keyword>,
    names: Option<Py<PyTuple>>,
    defaults: Vec<Py<PyAny>>,
    surplus: Error,
}

#[pymethods]
impl Signature {
    #[new]
    fn new(
        py: Python,
        positional: Vec<Py<Converter>>,
        variadic: Option<Py<Converter>>,
        packs_rest: bool,
        keywords: Vec<Keyword>,
        defaults: Vec<(String, Py<PyAny>)>,
        surplus: String,
    ) -> PyResult<Self> {
        let names = PyTuple::new(py, defaults.iter().map(|(name, _)| PyString::intern(py, name)))?;
        let names = (!defaults.is_empty()).then(|| names.unbind());
        let defaults = defaults.into_iter().map(|(_, default)| default).collect();
        Ok(Self {
            positional,
            variadic,
            packs_rest,
            keywords,
            names,
            defaults,
            surplus: surplus.into(),
        })
    }
}

impl Signature {
    /// Call `handler(connection, ...)`.
    #[inline]
    pub fn call<'py>(
        &self,
        handler: &Py<PyAny>,
        connection: &Bound<'py, PyAny>,
        arguments: &[&[u8]],
    ) -> Outcome<Bound<'py, PyAny>> {
        let py = connection.py();
        let (leading, rest) = arguments.split_at(arguments.len().min(self.positional.len()));
        if !rest.is_empty()
            && self.variadic.is_none()
            && !self.packs_rest
            && self.keywords.is_empty()
        {
            return Err(self.surplus.clone().into());
        }
        let mut values = Values::new();
        values.push(connection.clone());
        for (converter, argument) in self.positional.iter().zip(leading) {
            values.push(converter.get().__call__(py, argument)?);
        }
        if let Some(converter) = &self.variadic {
            for argument in rest {
                values.push(converter.get().__call__(py, argument)?);
            }
        } else if self.packs_rest {
            values.push(Words::pack(py, rest)?.into_any());
        }
        let positional = values.len();
        if self.names.is_some() {
            values.extend(self.defaults.iter().map(|default| default.bind(py).clone()));
            self.read_keywords(py, rest, &mut values[positional..])?;
        }
        let names = self.names.as_ref().map_or(std::ptr::null_mut(), Py::as_ptr);
        // SAFETY: a `Bound` is a transparent object pointer, so `values` is an array of live
        // objects: `positional` of them, then one for each name. The call returns a new reference.
        Ok(unsafe {
            let result = ffi::PyObject_Vectorcall(
                handler.as_ptr(),
                values.as_ptr().cast(),
                positional,
                names,
            );
            Bound::from_owned_ptr_or_err(py, result)?
        })
    }

    fn read_keywords<'py>(
        &self,
        py: Python<'py>,
        mut words: &[&[u8]],
        values: &mut [Bound<'py, PyAny>],
    ) -> Outcome<()> {
        while let [word, rest @ ..] = words {
            let keyword = self.keywords.iter().find(|keyword| is_word(word, &keyword.word));
            let keyword = keyword.ok_or_else(|| self.surplus.clone())?;
            if keyword.once && !values[keyword.parameter].is(&self.defaults[keyword.parameter]) {
                return Err(self.surplus.clone().into());
            }
            let (operands, rest) = rest
                .split_at_checked(keyword.operands.len())
                .ok_or_else(|| self.surplus.clone())?;
            let converted = keyword.operands.iter().zip(operands);
            let mut converted =
                converted.map(|(converter, word)| converter.get().__call__(py, word));
            values[keyword.parameter] = match operands.len() {
                0 | 1 => {
                    converted.next().unwrap_or_else(|| Ok(keyword.constant.bind(py).clone()))?
                }
                _ => PyTuple::new(py, converted.collect::<Outcome<Values>>()?)?.into_any(),
            };
            words = rest;
        }
        Ok(())
    }
}

#[inline]
fn is_word(argument: &[u8], word: &str) -> bool {
    argument.eq_ignore_ascii_case(word.as_bytes())
}
