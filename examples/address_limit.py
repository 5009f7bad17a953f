"""A limit for each client address, kept in a Lua file that any language's client can run.

Prints:
    192.0.2.1 [200, 200, 200, 429, 429]
    192.0.2.2 [200]
"""

from pathlib import Path

import russet

r = russet.Redis()
limit = r.register_script(Path(__file__).with_suffix(".lua").read_text())


def handle_request(address: str) -> int:
    wait_ms = limit(keys=[f"requests:{address}"], args=[3, 60])
    return 429 if wait_ms else 200


for address, requests in ("192.0.2.1", 5), ("192.0.2.2", 1):
    print(address, [handle_request(address) for _ in range(requests)])
