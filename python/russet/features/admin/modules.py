"""MODULE. Redis's modules are C libraries written against its internals, so none can load."""

from russet.declare.declaration import Family
from russet.declare.replies import CommandError, Value
from russet.kernel.engine import Connection

subcommand = Family("server").container("module", "Manage modules, of which there are none.")

_CHANGES = "admin noscript no_async_loading protected"
_CANNOT_LOAD = "ERR Error loading the extension: russet does not run Redis modules"


@subcommand("admin noscript", tips="nondeterministic_output_order")
def module_list(call: Connection) -> list[Value]:
    """List the loaded modules."""
    return []


@subcommand(_CHANGES)
def module_load(call: Connection, path: bytes, *args: bytes) -> Value:
    """Refuse to load a module."""
    raise CommandError(_CANNOT_LOAD)


@subcommand(_CHANGES)
def module_loadex(call: Connection, path: bytes, *args: bytes) -> Value:
    """Refuse to load a module with settings."""
    raise CommandError(_CANNOT_LOAD)


@subcommand(_CHANGES)
def module_unload(call: Connection, name: bytes) -> Value:
    """Report that a module is not loaded."""
    raise CommandError("ERR Error unloading module: no such module with that name")
