"""The view of keys and values. Each read is one step on a thread, so typing never waits."""

import asyncio
from collections.abc import Iterator
from datetime import timedelta
from typing import ClassVar

import redis
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import DataTable, Input, Static

from russet.cli.display import as_line
from russet.cli.top import keys
from russet.cli.top.nodes import Fleet
from russet.cli.top.tables import add_rows
from russet.declare.replies import raw
from russet.kernel.info import human_size

_ROWS_AHEAD = 100
_LONGEST_NAME = 120


class Browser(Vertical):
    DEFAULT_CSS = """
    Browser DataTable, Browser VerticalScroll { border: round $primary; width: 1fr; height: 1fr; }
    Browser DataTable { min-width: 50; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "Filter", priority=True),
        Binding("n", "turn(1)", "Next page"),
        Binding("p", "turn(-1)", "Previous page"),
    ]

    def __init__(self, fleet: Fleet) -> None:
        super().__init__()
        self._fleet = fleet
        self._keys: list[keys.Key] = []
        self._wants_more = asyncio.Event()
        self._wants_page = asyncio.Event()
        self._page_number = 0
        self.table = DataTable[Text](cursor_type="row")
        self._value = Static()
        self._pane = VerticalScroll(self._value)

    def compose(self) -> ComposeResult:
        yield Input(placeholder="A pattern, such as user:*")
        yield Horizontal(self.table, self._pane)

    def on_mount(self) -> None:
        self.table.add_columns("Type", "TTL", "Size", "Key")

    def on_input_submitted(self) -> None:
        self.search()

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        self._wants_more.set()
        if event.cursor_row < len(self._keys):
            self._show_value(self._keys[event.cursor_row])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not isinstance(self.screen.focused, Input)

    def action_filter(self) -> None:
        """At once, so that the keys typed next go there."""
        self.screen.set_focus(self.query_one(Input))

    def action_turn(self, pages: int) -> None:
        self._page_number = max(self._page_number + pages, 0)
        self._wants_page.set()

    @work(exclusive=True, group="keys")
    async def search(self) -> None:
        """Keep a little ahead of the cursor, and no more."""
        self._keys = []
        self.table.clear().focus()
        self._show("", "")
        steps = keys.scan(self._fleet.holders_of_keys(), self.query_one(Input).value or "*")
        try:
            while (found := await asyncio.to_thread(next, steps, None)) is not None:
                self._keys += found
                add_rows(self.table, map(_row, found))
                self.table.border_title = f"{len(self._keys):,} found so far"
                while len(self._keys) >= self.table.cursor_row + _ROWS_AHEAD:
                    self._wants_more.clear()
                    await self._wants_more.wait()
            self.table.border_title = f"{len(self._keys):,} found"
        except redis.RedisError as error:
            self._show("Error", as_line(raw(str(error))))

    @work(exclusive=True, group="value")
    async def _show_value(self, key: keys.Key) -> None:
        self._page_number, seen = 0, list[str]()
        source: Iterator[str] = keys.pages(key)
        try:
            while True:
                self._wants_page.clear()
                while len(seen) <= self._page_number + 1:
                    if (page := await asyncio.to_thread(next, source, None)) is None:
                        break
                    seen.append(page)
                self._page_number = number = min(self._page_number, max(len(seen) - 1, 0))
                end = "" if number + 1 < len(seen) else ", the last"
                self._show(f"Page {number + 1}{end}", "".join(seen[number : number + 1]))
                await self._wants_page.wait()
        except redis.RedisError as error:
            self._show("Error", as_line(raw(str(error))))

    def _show(self, title: str, content: str) -> None:
        self._pane.border_title = title
        self._value.update(Text(content))
        self._pane.scroll_home(animate=False)


def _row(key: keys.Key) -> list[Text]:
    seconds = min(-(-key.milliseconds_left // 1000), timedelta.max.days * 86400)
    ttl = "-" if key.milliseconds_left < 0 else str(timedelta(seconds=seconds)).partition(",")[0]
    size = "-" if key.size is None else human_size(key.size)
    return [Text(cell) for cell in (key.type, ttl, size, as_line(key.name[:_LONGEST_NAME]))]
