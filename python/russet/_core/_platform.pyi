from collections.abc import Sequence

def start_detached(
    argv: Sequence[str], environment: Sequence[str], descriptors: Sequence[int]
) -> None: ...
