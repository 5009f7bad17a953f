//! `time.time` as an embedded store's clock, so that freezegun and time-machine move expiry.
//!
//! freezegun puts another function in the module, and time-machine other code behind the function.
//! While neither has happened, the system's clock says the same without the call.

use std::cell::Cell;
use std::ffi::c_void;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{ffi, intern};

use crate::gil::GilBound;
use crate::platform::memory::library_base;

#[pyclass(frozen, module = "russet._core")]
pub struct PythonTime {
    names: Py<PyDict>,
    /// The address of the code last seen behind `time.time`, and whether it is the interpreter's.
    last_seen: GilBound<Cell<(usize, bool)>>,
}

#[pymethods]
impl PythonTime {
    #[new]
    fn new(py: Python) -> PyResult<Self> {
        let last_seen = GilBound::new(Cell::new((0, false)));
        Ok(Self { names: py.import("time")?.dict().unbind(), last_seen })
    }

    fn __call__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.names.bind(py).as_any().get_item(intern!(py, "time"))?.call0()
    }
}

impl PythonTime {
    #[inline]
    pub fn is_untouched(&self, py: Python) -> bool {
        let code = self.code_of(intern!(py, "time"));
        let last_seen = self.last_seen.get(py);
        if last_seen.get().0 != code.addr() {
            // Nobody replaces `clock_getres`, and it comes from the same file.
            let is_original = !code.is_null()
                && self.name_of_time(py).is_some_and(|name| name == "time")
                && library_base(code) == library_base(self.code_of(intern!(py, "clock_getres")));
            last_seen.set((code.addr(), is_original));
        }
        last_seen.get().1
    }

    fn name_of_time(&self, py: Python) -> Option<String> {
        let function = self.names.bind(py).get_item("time").ok()??;
        function.getattr("__name__").and_then(|name| name.extract()).ok()
    }

    /// The C function behind a name in the module, or null.
    #[inline]
    fn code_of(&self, name: &Bound<PyAny>) -> *const c_void {
        let Ok(Some(function)) = self.names.bind(name.py()).get_item(name) else {
            return std::ptr::null();
        };
        // SAFETY: the object is alive, and is checked to be a built-in function before it is read.
        unsafe {
            if ffi::PyCFunction_CheckExact(function.as_ptr()) == 0 {
                return std::ptr::null();
            }
            ffi::PyCFunction_GetFunction(function.as_ptr()).map_or(std::ptr::null(), |f| f as _)
        }
    }
}
