"""The screen of `russet top`."""

import asyncio
from typing import ClassVar

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import ContentSwitcher, Footer

from russet.cli.top.browser import Browser
from russet.cli.top.nodes import Fleet
from russet.cli.top.overview import Overview


class Top(App[None]):
    TITLE = "russet top"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#slow"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o,escape", "overview", "Overview"),
        Binding("k", "keys", "Keys"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, fleet: Fleet, interval: float) -> None:
        super().__init__()
        self._fleet, self._interval = fleet, interval
        self._overview, self._browser = Overview(), Browser(fleet)
        self._overview.id, self._browser.id = "overview", "keys"

    def compose(self) -> ComposeResult:
        yield ContentSwitcher(self._overview, self._browser, initial="overview")
        yield Footer()

    def on_ready(self) -> None:
        self._follow()

    def action_overview(self) -> None:
        self.query_one(ContentSwitcher).current = "overview"
        self.query_one("#slow").focus()

    def action_keys(self) -> None:
        self.query_one(ContentSwitcher).current = "keys"
        self._browser.search()

    @work
    async def _follow(self) -> None:
        while True:
            self._overview.show(self._fleet)
            await asyncio.sleep(self._interval)
            await asyncio.to_thread(self._fleet.read)
