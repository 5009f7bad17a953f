//! State that the interpreter lock protects.

use pyo3::Python;

/// A value that only the thread with the GIL can reach, as if the GIL were its `Mutex`.
///
/// It lets cells live in a Python object at no cost for each access. This keeps memory safe; what
/// makes a command atomic is the engine lock.
#[derive(Default)]
pub struct GilBound<T>(T);

// SAFETY: a shared reference gives the value only for the lifetime of a `Python` token. The module
// declares that it needs the GIL, so one thread at a time holds a token, and a reference to a cell
// cannot enter `Python::detach`, which requires `Send`. `T: Send` rules out values such as an `Rc`,
// of which a clone could outlive the token.
unsafe impl<T: Send> Sync for GilBound<T> {}

impl<T> GilBound<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    #[inline]
    pub fn get<'a>(&'a self, _py: Python<'a>) -> &'a T {
        &self.0
    }
}

/// Expose `Cell` fields of a class's `state` as attributes.
macro_rules! cell_attributes {
    ($class:ty { $($field:ident $(/ $setter:ident)?: $kind:ty,)* }) => {
        #[pyo3::pymethods]
        impl $class {
            $(
                #[getter]
                fn $field(&self, py: pyo3::Python) -> $kind {
                    self.state.get(py).$field.get()
                }
                $(
                    #[setter]
                    fn $setter(&self, py: pyo3::Python, value: $kind) {
                        self.state.get(py).$field.set(value);
                    }
                )?
            )*
        }
    };
}
pub(crate) use cell_attributes;
