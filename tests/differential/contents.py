"""Everything that a server holds, read through ordinary commands."""

from tests.differential.comparing import exactly, rounded
from tests.differential.families import READS, STORED_READS

_DEADLINE = ["PEXPIRETIME", ...]
_PAYLOAD = (["DUMP", ...], exactly)
_ENCODING = (["OBJECT", "ENCODING", ...], exactly)


def reads_of(key, kind, common=(), *, stored=False):
    """The requests that read a key of some type, each with its view."""
    typed = (STORED_READS if stored else READS).get(kind, [_PAYLOAD])
    return [
        (tuple(key if word is ... else word for word in request), view)
        for request, view in (*common, *typed)
    ]


def contents(client, *, stored=False):
    """From each database and request to a view of its reply. The client speaks RESP2.

    With `stored`, it leaves out what Redis too forgets as it loads a file, such as encodings,
    and keeps times to the millisecond.
    """
    common = [(_DEADLINE, exactly)] if stored else [(_DEADLINE, rounded(60_000)), _ENCODING]
    libraries = client("FUNCTION", "LIST", "WITHCODE")
    found = {"libraries": sorted(library[-1] for library in libraries)}
    for db in (0, 1):
        keys = client.pipeline([["SELECT", db], ["KEYS", "*"]])[1]
        kinds = client.pipeline(["TYPE", key] for key in keys)
        reads = [
            read
            for key, kind in zip(keys, kinds, strict=True)
            for read in reads_of(key, kind, common, stored=stored)
        ]
        replies = client.pipeline(request for request, _ in reads)
        for (request, view), reply in zip(reads, replies, strict=True):
            found[db, *request] = view(reply, request)
    return found
