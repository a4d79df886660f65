"""Options, opening a session, and output that is inert on a terminal and exact in a pipe."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ...engine.model.text import inert, to_json, utf8

if TYPE_CHECKING:
    from ...engine.control.config_file import ConfigFile
    from ...engine.control.open_session import OpenSession

STRATEGIES = ("summary", "index", "notebook", "handoff")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
window_option = click.option(
    "--window", type=click.IntRange(1, 10**9), metavar="TOKENS", help="The window's size, where the log has none."
)


def say(text: str, end: str = "\n") -> None:
    sys.stdout.buffer.write(utf8((inert(text) if sys.stdout.isatty() else text) + end))
    sys.stdout.buffer.flush()


def say_json(value: object) -> None:
    say(to_json(value))


def tell(text: str) -> None:
    """For the person, on stderr, so that stdout carries only data."""
    click.echo(utf8(inert(text)), err=True)


def warn(text: str) -> None:
    tell(f"ctxtop: {text}")


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(row[at]) for row in rows) for at in range(len(rows[0]))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def load_config() -> "ConfigFile":
    from ...engine.control.config_file import ConfigFile

    config_file = ConfigFile()
    config_file.current()
    if config_file.error:
        warn(f"{config_file.error}; using the last good config")
    return config_file


def follow(name: str | None, window: int | None = None) -> "OpenSession":
    from ...engine.catalog.naming import resolve
    from ...engine.catalog.registry import open_log, open_session

    config_file = load_config()
    return open_session(open_log(resolve(name, config_file)), config_file, window)


def mention_problems(opened: "OpenSession") -> None:
    """An answer from a damaged log may be incomplete."""
    if problems := opened.log.problems(opened.is_live()):
        more = f" (and {len(problems) - 1} more; see `ctxtop status`)" if len(problems) > 1 else ""
        warn(f"{problems[0]}{more}")
