"""`watch`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ...engine.model.text import inert, one_line
from .common import follow, json_option, load_config, say, say_json, survey, tell, window_option

if TYPE_CHECKING:
    from ...engine.control.news import News
    from ...engine.model.message import Json


def _of_one(session: str, window: int | None) -> "Iterator[list[News]]":
    from ...engine.catalog.registry import channel_of
    from ...engine.catalog.watching import LOOK_SECONDS
    from ...engine.control.news import Announcer

    opened, announcer = follow(session, window), Announcer()
    while True:
        live = opened.is_live()  # first, or a turn that ends just now would look cut off
        opened.refresh()
        opened.reported = channel_of(opened).state(True).reported if live else None
        yield announcer.news(opened, live)
        time.sleep(LOOK_SECONDS)


def _of_all(window: int | None) -> "Iterator[list[News]]":
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.watching import Watcher

    catalog = Catalog(load_config(), window)
    survey(catalog)  # for its warnings
    return Watcher(catalog).follow()


def _json(news: "News") -> "Json":
    return {
        "time": news.time,
        "kind": news.kind,
        "text": news.text,
        "urgent": news.urgent,
        "attention": news.attention,
        "percent": news.percent,
        "anchor": news.anchor.label if news.anchor else None,
        "session": news.header.id,
        "host": news.header.host,
        "title": news.title,
        "cwd": news.header.cwd,
        "path": str(news.path),
    }


def _line(news: "News") -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(min(news.time, time.time())))
    return inert("  ".join(filter(None, [clock, one_line(news.header.id), one_line(news.title, 30), news.text])))


@click.command()
@click.argument("session", required=False)
@json_option
@window_option
def watch(session: str | None, as_json: bool, window: int | None) -> None:
    """Print a line whenever a session has news, until interrupted.

    News is a threshold, a reset, a change of attention or the end of a turn.

    Without SESSION it watches every live session, and those that start later.
    """
    with suppress(KeyboardInterrupt):
        for look, found in enumerate(_of_all(window) if session is None else _of_one(session, window)):
            if not look:
                tell(f"Watching {session or 'every live session'}. Ctrl-C stops.")
            for news in found:
                say_json(_json(news)) if as_json else say(_line(news))


COMMANDS = [watch]
