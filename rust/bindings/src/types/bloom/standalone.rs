//! `russet.BloomFilter` and `russet.CountingBloomFilter`, which need no store.

use std::cell::RefCell;

use pyo3::exceptions::{PyKeyError, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;
use russet_core::types::bloom::{Bloom, CountingBloom, Filter, Fingerprint, Shape};

use crate::gil::GilBound;
use crate::strings::with_bytes_of;

/// A class, the arguments of its smallest instance, and the state to give that.
type Reduced<'py> = (Bound<'py, PyType>, (u64, f64), Vec<u8>);

/// A set that takes about ten bits an item, never misses one, and sometimes claims one it lacks.
///
/// Once it holds `capacity` items, it claims about `error_rate` of the others. Items are `bytes`,
/// `str` or `int`, and `b"7"`, `"7"` and `7` are one item, as they are in Redis.
#[pyclass(frozen, module = "russet")]
struct BloomFilter(GilBound<RefCell<Bloom>>);

/// A `BloomFilter` from which items can be removed, at four times the size.
#[pyclass(frozen, module = "russet")]
struct CountingBloomFilter(GilBound<RefCell<CountingBloom>>);

fn sized<const WIDTH: u64>(capacity: i128, error_rate: f64) -> PyResult<Filter<WIDTH>> {
    if capacity < 1 {
        return Err(PyValueError::new_err(format!("capacity must be at least 1, not {capacity}")));
    }
    if !(error_rate > 0.0 && error_rate < 1.0) {
        let message = format!("error_rate must be above 0 and below 1, not {error_rate}");
        return Err(PyValueError::new_err(message));
    }
    Shape::new(capacity.try_into().unwrap_or(u64::MAX), error_rate).and_then(Filter::new).map_err(|_| {
        PyMemoryError::new_err(format!(
            "a filter for {capacity} items does not fit in memory; lower capacity or raise error_rate"
        ))
    })
}

macro_rules! filter_methods {
    ($class:ident) => {
        #[pymethods]
        impl $class {
            #[new]
            #[pyo3(signature = (capacity, error_rate = 0.01))]
            fn new(capacity: i128, error_rate: f64) -> PyResult<Self> {
                Ok(Self(GilBound::new(RefCell::new(sized(capacity, error_rate)?))))
            }

            #[getter]
            fn capacity(&self, py: Python) -> u64 {
                self.0.get(py).borrow().shape().capacity
            }

            #[getter]
            fn error_rate(&self, py: Python) -> f64 {
                self.0.get(py).borrow().shape().error_rate
            }

            /// Add an item, and say whether it was certainly absent before.
            #[pyo3(signature = (item, /))]
            fn add(&self, item: &Bound<PyAny>) -> PyResult<bool> {
                let fingerprint = with_bytes_of(item, Fingerprint::of)?;
                Ok(self.0.get(item.py()).borrow_mut().add(fingerprint))
            }

            /// Add every item of an iterable.
            #[pyo3(signature = (items, /))]
            fn update(&self, items: &Bound<PyAny>) -> PyResult<()> {
                items.try_iter()?.try_for_each(|item| self.add(&item?).map(drop))
            }

            fn __contains__(&self, item: &Bound<PyAny>) -> PyResult<bool> {
                let fingerprint = with_bytes_of(item, Fingerprint::of)?;
                Ok(self.0.get(item.py()).borrow().contains(fingerprint))
            }

            fn __repr__(&self, py: Python) -> String {
                let (name, capacity, rate) =
                    (stringify!($class), self.capacity(py), self.error_rate(py));
                format!("{name}(capacity={capacity}, error_rate={rate:?})")
            }

            fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
                (py.get_type::<Self>(), (1, 0.5), self.0.get(py).borrow().to_bytes())
            }

            fn __setstate__(&self, py: Python, state: &[u8]) -> PyResult<()> {
                *self.0.get(py).borrow_mut() = Filter::from_bytes(state).map_err(|_| {
                    PyValueError::new_err("the pickled filter is damaged, or needs a later russet")
                })?;
                Ok(())
            }
        }
    };
}

filter_methods!(BloomFilter);
filter_methods!(CountingBloomFilter);

#[pymethods]
impl CountingBloomFilter {
    /// Take back one addition of an item. Raises `KeyError` if it is certainly absent.
    ///
    /// Removing an item that was never added can hide others.
    #[pyo3(signature = (item, /))]
    fn remove(&self, item: &Bound<PyAny>) -> PyResult<()> {
        let fingerprint = with_bytes_of(item, Fingerprint::of)?;
        let was_present = self.0.get(item.py()).borrow_mut().remove(fingerprint);
        if was_present { Ok(()) } else { Err(PyKeyError::new_err(item.clone().unbind())) }
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<BloomFilter>()?;
    module.add_class::<CountingBloomFilter>()
}
