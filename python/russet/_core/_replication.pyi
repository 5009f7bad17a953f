from typing import final

from russet._core._dispatch import ConnectionCore

@final
class MasterStream:
    def run(
        self, connection: ConnectionCore, received: bytes
    ) -> tuple[bytes, bytes, tuple[bytes, bytes] | None]: ...

def strip_annotations(effects: bytes) -> bytes: ...
