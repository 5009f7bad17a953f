"""SQL text as tokens, without its comments and strings."""

import functools
import re
from typing import NamedTuple

from russet.patterns._binlog.server import Table

_ANSI_QUOTES, _MSSQL, _NO_BACKSLASH_ESCAPES = 1 << 2, 1 << 10, 1 << 20
_WORD = r"0-9A-Za-z_$\x80-\U0010ffff"


class Token(NamedTuple):
    word: str  # A bare word in upper case, or a punctuation mark. Otherwise empty.
    names: tuple[str, ...]  # The parts of a name such as `shop`.users.
    depth: int  # In parentheses.

    def table(self, database: str) -> Table:
        return Table(*(database, *self.names)[-2:])

    def readings(self, database: str) -> set[Table]:
        """All that it may name: in `a.b`, the table is either of the two."""
        names = (database, *self.names)
        return set(map(Table, names, names[1:]))


def tokenize(text: str, sql_mode: int = 0) -> list[Token]:
    tokens: list[Token] = []
    depth = 0
    for match in _pattern(sql_mode).finditer(text):
        if mark := match["mark"]:
            depth -= mark == ")"
            tokens.append(Token(mark, (), depth))
            depth += mark == "("
        elif found := match["bare"] or match["quoted"]:
            name = found if match["bare"] else found[1:-1].replace(found[-1] * 2, found[-1])
            if len(tokens) > 1 and tokens[-1].word == "." and tokens[-2].names:
                tokens[-2:] = [Token("", (*tokens[-2].names, name), depth)]
            else:
                tokens.append(Token(name.upper() if match["bare"] else "", (name,), depth))
    return tokens


def quoted(table: Table) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in table)


@functools.lru_cache(maxsize=32)
def _pattern(sql_mode: int) -> re.Pattern[str]:
    def string(quote: str) -> str:
        if sql_mode & _NO_BACKSLASH_ESCAPES:
            return f"{quote}[^{quote}]*+{quote}"
        return rf"{quote}(?:[^{quote}\\]++|\\.)*+{quote}"

    strings, names = [string("'")], ["`(?:[^`]++|``)*+`"]
    if sql_mode & _ANSI_QUOTES:
        names.append('"(?:[^"]++|"")*+"')
    else:
        strings.append(string('"'))
    if sql_mode & _MSSQL:
        names.append(r"\[(?:[^]]++|]])*+]")
    return re.compile(
        r"/\*M?!\d*"  # What such a comment holds is run.
        r"|/\*.*?(?:\*/|\Z)|(?:#|--(?![^\x00-\x20]))[^\n]*"
        rf"|{'|'.join(strings)}|(?P<quoted>{'|'.join(names)})"
        rf"|(?P<bare>[{_WORD}]+)|(?P<mark>[(),.])",
        re.DOTALL,
    )
