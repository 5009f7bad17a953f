"""A VM's stack has one user at a time, or a script could lose the strings that it is reading."""

import pytest

from russet._core import CommandError, Keyspace, LuaVm


def test_a_vm_refuses_to_compile_from_inside_its_own_script():
    vm = LuaVm(Keyspace(1, 7), 1 << 24, (8, 8, 0))

    class Supervisor:
        def pulse(self, seconds):
            return None

        def log(self, level, message):
            vm.compile_script(b"not Lua")

    with pytest.raises(CommandError, match="internal error in the Lua host"):
        vm.load_library(b"redis.log(redis.LOG_DEBUG, 'text')", Supervisor())
    library = b"redis.register_function('f', function() end)"
    assert [name for name, *_ in vm.load_library(library, Supervisor())] == [b"f"]
