//! One run of a script or of a library's body: its supervisor in Python, and how it is stopped.

use std::cell::{Cell, Ref, RefCell};
use std::ffi::c_int;
use std::time::{Duration, Instant};

use mlua_sys::{LUA_HOOKLINE, lua_Debug, lua_State};
use pyo3::intern;
use pyo3::prelude::*;
use russet_core::keyspace::Audience;

use super::debugger;
use super::library::Registration;
use super::native::{self, Checked, Fault, Results};
use super::stack::{CallFrame, Stack, Value};
use crate::dispatch::ConnectionCore;

const INSTRUCTIONS_A_CHECK: c_int = 1000;
const PULSE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Session {
    run: RefCell<Option<Run>>,
    /// Why the script must end. Nothing that it does itself can clear this.
    stop: RefCell<Option<Stop>>,
    pub has_written: Cell<bool>,
    /// Whom `redis.set_repl` has left out.
    pub withheld_from: Cell<Audience>,
    /// Where the error that ends the script was raised.
    pub failed_in: Cell<Option<CallFrame>>,
    pub registered: RefCell<Vec<Registration>>,
    /// For the replies to commands, kept from one to the next.
    pub frames: Cell<Vec<u8>>,
    /// Python's half of the debugger, while that is on.
    pub debugger: RefCell<Option<Py<PyAny>>>,
}

pub struct Run {
    /// A Python object with `pulse`, `log` and `permits`.
    pub supervisor: Py<PyAny>,
    /// `None` while a library's body runs, since that may call no command.
    pub client: Option<Client>,
    started: Instant,
    last_pulse: Cell<Instant>,
}

/// What a script's commands run on.
pub struct Client {
    pub connection: Py<ConnectionCore>,
    /// Only commands with one of these flags are put to the connection's gates.
    pub gated_flags: u64,
}

pub enum Stop {
    /// The supervisor's reason.
    Ordered(String),
    /// What must reach the host program, such as `KeyboardInterrupt`.
    Interrupted(PyErr),
}

impl Session {
    #[inline]
    pub fn begin(&self, supervisor: Py<PyAny>, client: Option<Client>) {
        let started = Instant::now();
        self.run.replace(Some(Run { supervisor, client, started, last_pulse: started.into() }));
        self.has_written.set(false);
        self.withheld_from.take();
        self.failed_in.take();
    }

    #[inline]
    pub fn end(&self) -> Option<Stop> {
        self.run.take();
        self.stop.take()
    }

    #[inline]
    pub fn run(&self) -> Ref<'_, Run> {
        Ref::map(self.run.borrow(), |run| run.as_ref().expect("Lua runs only in a session"))
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stop.borrow().is_some()
    }

    #[inline]
    pub fn is_debugged(&self) -> bool {
        self.debugger.borrow().is_some()
    }

    /// Stop the script if Python has given a reason to, or has raised an exception.
    pub fn note_verdict(&self, verdict: PyResult<Option<String>>) {
        if let Some(stop) = verdict.transpose() {
            self.stop.replace(Some(stop.map_or_else(Stop::Interrupted, Stop::Ordered)));
        }
    }

    /// Withdraw an order to stop, and give its reason. One that is meant for the script comes again.
    pub fn take_order(&self) -> Option<String> {
        match self.stop.borrow_mut().take_if(|stop| matches!(stop, Stop::Ordered(_)))? {
            Stop::Ordered(reason) => Some(reason),
            Stop::Interrupted(_) => None,
        }
    }

    /// Now and then, ask the supervisor whether to go on. That lets other threads run, too.
    fn pulse(&self) {
        let (run, now) = (self.run(), Instant::now());
        if now - run.last_pulse.get() < PULSE || self.is_stopped() {
            return;
        }
        let seconds = (now - run.started).as_secs_f64();
        self.note_verdict(Python::attach(|py| {
            run.supervisor.call_method1(py, intern!(py, "pulse"), (seconds,))?.extract(py)
        }));
        run.last_pulse.set(Instant::now());
    }
}

/// Install the instruction hook on a state's main thread, and so on the coroutines that it makes.
pub fn watch(lua: &Stack) {
    // Once stopped, a script fails at every instruction, so no `pcall` can carry on.
    let instructions = if lua.context.session.is_stopped() { 1 } else { INSTRUCTIONS_A_CHECK };
    lua.set_hook(hook, instructions, lua.context.session.is_debugged());
}

/// Do what the hook does, from a function that Lua has called.
pub fn check_in(lua: &Stack) -> Checked {
    lua.context.session.pulse();
    refuse_if_stopped(lua)
}

#[inline]
pub fn refuse_if_stopped(lua: &Stack) -> Checked {
    if !lua.context.session.is_stopped() {
        return Ok(());
    }
    watch(lua);
    lua.push_tagged("err", "ERR The script has been stopped");
    Err(Fault::Pushed)
}

/// End the script, because Python has raised an exception.
pub fn interrupt(lua: &Stack, error: PyErr) -> Fault {
    lua.context.session.stop.replace(Some(Stop::Interrupted(error)));
    refuse_if_stopped(lua).err().unwrap_or(Fault::Pushed)
}

unsafe extern "C-unwind" fn hook(raw: *mut lua_State, event: *mut lua_Debug) {
    let on_line = |lua: &mut Stack| debugger::reach_line(lua).is_err();
    let on_count = |lua: &mut Stack| {
        watch(lua);
        check_in(lua).is_err()
    };
    // SAFETY: Lua is calling, with the record of its event.
    unsafe {
        native::enter_hook(raw, if (*event).event == LUA_HOOKLINE { on_line } else { on_count })
    }
}

/// The handler of the error that ends a script. It makes that a table, and notes the place.
pub fn note_failure(lua: &mut Stack) -> Results {
    let frame = lua.frame(1).and_then(|f| if f.is_native { lua.frame(2) } else { Some(f) });
    lua.context.session.failed_in.set(frame);
    let text = match lua.value(1) {
        Value::Table => return Ok(1),
        Value::String(_) | Value::Number(_) => lua.text(1).unwrap_or_default().to_vec(),
        Value::Nil => b"nil".to_vec(),
        Value::Pointer(_) => b"userdata: (nil)".to_vec(),
        Value::Boolean(value) => value.to_string().into(),
        _ => format!("{}: {:p}", lua.type_name(1), lua.address(1)).into(),
    };
    lua.push_tagged("err", [b"ERR ", &text[..]].concat());
    Ok(1)
}
