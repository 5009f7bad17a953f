"""`russet-server`."""

import asyncio
import logging
import signal
import sys

import uvloop

from russet.engine.engine import Engine
from russet.engine.part import Shutdown
from russet.engine.settings import SETTINGS, Settings
from russet.server.server import Server


async def _serve(settings: Settings) -> None:
    engine, stopped = Engine(settings), asyncio.Event()
    engine.on_shutdown.append(stopped.set)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, engine.shut_down, Shutdown())
    engine.part(Server).start()
    await stopped.wait()
    engine.close()


def main() -> None:
    logging.basicConfig(stream=sys.stdout, level=logging.INFO)
    names = [flag.removeprefix("--") for flag in sys.argv[1::2]]
    given = dict(zip(names, sys.argv[2::2], strict=True))
    for name in given.keys() - SETTINGS.keys():
        logging.warning("Ignoring the setting %s", name)
        del given[name]
    uvloop.run(_serve(Settings.parse(given)))


if __name__ == "__main__":
    main()
