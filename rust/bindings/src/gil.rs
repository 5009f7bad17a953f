//! State that the interpreter lock protects.

use pyo3::Python;

/// Lets cells and reference counts live in a Python object, at no cost for each access.
///
/// This keeps memory safe. What makes a command atomic is the engine lock.
#[derive(Default)]
pub struct GilBound<T>(T);

// SAFETY: the value is reached only with a `Python` token, and dropped only with the Python object
// that owns it, if ever. The module declares that it needs the GIL, so one thread at a time holds a token.
// References to cells cannot cross `Python::detach`, which requires `Send`.
unsafe impl<T> Send for GilBound<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for GilBound<T> {}

impl<T> GilBound<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    #[inline]
    pub fn get<'a>(&'a self, _py: Python) -> &'a T {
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
