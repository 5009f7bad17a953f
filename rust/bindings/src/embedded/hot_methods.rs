//! The client methods that programs call most, without a Python frame.
//!
//! redis-py spends longer on checking their unused options than the store spends on the command. A
//! call goes on to redis-py if it has options, if a hook expects to see it, or if the shortcut
//! declines it.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PySuper, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use smallvec::SmallVec;

use super::hooks::may_skip_execute;
use super::shortcut::{Conversion, Shortcut};

type Object<'py> = Bound<'py, PyAny>;

/// A base of a redis-py client or pipeline. It holds the attributes that every call reads.
#[pyclass(subclass, module = "russet._core")]
#[derive(Default)]
pub struct HotMethods {
    #[pyo3(get, set, name = "_shortcut")]
    shortcut: Option<Py<Shortcut>>,
    #[pyo3(get, set)]
    response_callbacks: Option<Py<PyAny>>,
    #[pyo3(get, set, name = "_is_pipeline")]
    is_pipeline: bool,
}

#[pymethods]
impl HotMethods {
    #[new]
    #[pyo3(signature = (*_arguments, **_options))]
    fn new(_arguments: &Bound<PyTuple>, _options: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.shortcut)?;
        visit.call(&self.response_callbacks)
    }

    /// A pipeline's `__del__`. A finalizer in Python would swallow a `KeyboardInterrupt` raised
    /// inside it.
    fn _finalize_pipeline(slf: &Bound<Self>) -> PyResult<()> {
        let connection = slf.getattr_opt(intern!(slf.py(), "connection"))?;
        if connection.is_some_and(|connection| !connection.is_none()) {
            inherited(slf, intern!(slf.py(), "__del__"))?.call0()?;
        }
        Ok(())
    }

    /// Give the string at a key, or `None`.
    fn get<'py>(slf: &Bound<'py, Self>, name: &Object<'py>) -> PyResult<Object<'py>> {
        let result = run(slf, intern!(slf.py(), "GET"), [name])?;
        result.map_or_else(|| inherited(slf, intern!(slf.py(), "get"))?.call1((name,)), Ok)
    }

    /// Store a string. The options are those of `redis.Redis.set`.
    #[pyo3(signature = (name, value, *arguments, **options))]
    fn set<'py>(
        slf: &Bound<'py, Self>,
        name: &Object<'py>,
        value: &Object<'py>,
        arguments: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        if is_plain(arguments, options)
            && let Some(result) = run(slf, intern!(slf.py(), "SET"), [name, value])?
        {
            return Ok(result);
        }
        inherited(slf, intern!(slf.py(), "set"))?.call(joined(&[name, value], arguments)?, options)
    }

    /// Add items at the head of a list, and give its length.
    #[pyo3(signature = (name, *values))]
    fn lpush<'py>(
        slf: &Bound<'py, Self>,
        name: &Object<'py>,
        values: &Bound<'py, PyTuple>,
    ) -> PyResult<Object<'py>> {
        match run(slf, intern!(slf.py(), "LPUSH"), [name].into_iter().chain(values.as_slice()))? {
            Some(result) => Ok(result),
            None => inherited(slf, intern!(slf.py(), "lpush"))?.call1(joined(&[name], values)?),
        }
    }

    /// Set fields of a hash, and count those that are new.
    #[pyo3(signature = (name, key = None, value = None, mapping = None, items = None))]
    fn hset<'py>(
        slf: &Bound<'py, Self>,
        name: &Object<'py>,
        key: Option<&Object<'py>>,
        value: Option<&Object<'py>>,
        mapping: Option<&Object<'py>>,
        items: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        if let (Some(key), Some(value), None, None) = (key, value, mapping, items)
            && let Some(result) = run(slf, intern!(slf.py(), "HSET"), [name, key, value])?
        {
            return Ok(result);
        }
        inherited(slf, intern!(slf.py(), "hset"))?.call1((name, key, value, mapping, items))
    }

    /// Add members to a sorted set. The options are those of `redis.Redis.zadd`.
    #[pyo3(signature = (name, mapping, *arguments, **options))]
    fn zadd<'py>(
        slf: &Bound<'py, Self>,
        name: &Object<'py>,
        mapping: &Object<'py>,
        arguments: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        if is_plain(arguments, options)
            && let Ok(scores) = mapping.cast_exact::<PyDict>()
            && scores.len() == 1
            && let Some((member, score)) = scores.iter().next()
            && let Some(result) = run(slf, intern!(slf.py(), "ZADD"), [name, &score, &member])?
        {
            return Ok(result);
        }
        let arguments = joined(&[name, mapping], arguments)?;
        inherited(slf, intern!(slf.py(), "zadd"))?.call(arguments, options)
    }
}

#[inline]
fn run<'a, 'py: 'a>(
    client: &Bound<'py, HotMethods>,
    name: &'a Bound<'py, PyString>,
    arguments: impl IntoIterator<Item = &'a Object<'py>>,
) -> PyResult<Option<Object<'py>>> {
    let py = client.py();
    let (is_pipeline, shortcut, callbacks) = {
        let own = client.borrow();
        let callbacks = own.response_callbacks.as_ref().map(|it| it.bind(py).clone());
        (own.is_pipeline, own.shortcut.as_ref().map(|it| it.bind(py).clone()), callbacks)
    };
    if !may_skip_execute(client, is_pipeline)? {
        return Ok(None);
    }
    if is_pipeline {
        return add_to_pipeline(client, name, arguments);
    }
    let (Some(shortcut), Some(Ok(callbacks))) =
        (shortcut, callbacks.map(Bound::cast_into::<PyDict>))
    else {
        return Ok(None);
    };
    let callback = callbacks.get_item(name)?;
    shortcut.get().run(
        py,
        name.to_str()?,
        arguments,
        &Conversion { client, callback, options: None },
    )
}

/// Add a command to a pipeline, unless that is watching keys and might have to run it at once.
#[inline(never)]
fn add_to_pipeline<'a, 'py: 'a>(
    pipeline: &Bound<'py, HotMethods>,
    name: &'a Bound<'py, PyString>,
    arguments: impl IntoIterator<Item = &'a Object<'py>>,
) -> PyResult<Option<Object<'py>>> {
    let py = pipeline.py();
    if pipeline.getattr(intern!(py, "watching"))?.is_truthy()? {
        return Ok(None);
    }
    let request: SmallVec<[_; 8]> = [name.as_any()].into_iter().chain(arguments).collect();
    let commands = pipeline.getattr(intern!(py, "command_stack"))?.cast_into::<PyList>()?;
    commands.append((PyTuple::new(py, request)?, PyDict::new(py)))?;
    Ok(Some(pipeline.clone().into_any()))
}

fn is_plain(arguments: &Bound<PyTuple>, options: Option<&Bound<PyDict>>) -> bool {
    arguments.is_empty() && options.is_none_or(|options| options.is_empty())
}

fn inherited<'py>(
    client: &Bound<'py, HotMethods>,
    method: &Bound<'py, PyString>,
) -> PyResult<Object<'py>> {
    PySuper::new(&client.py().get_type::<HotMethods>(), client)?.getattr(method)
}

fn joined<'py>(
    first: &[&Object<'py>],
    rest: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(rest.py(), first.iter().copied().chain(rest.as_slice()).collect::<Vec<_>>())
}
