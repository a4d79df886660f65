"""Options, opening a session, and output that is inert on a terminal and exact in a pipe."""

import os
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

from ...engine.model.errors import BadInput, NotFound
from ...engine.model.text import inert, to_json, utf8

if TYPE_CHECKING:
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.summary import SessionSummary
    from ...engine.control.config_file import ConfigFile
    from ...engine.control.open_session import OpenSession
    from ...engine.recall.attention import Standing

STRATEGIES = ("summary", "index", "notebook", "handoff")


class WholeNumber(click.IntRange):
    """Click's own would tell the user that a word "is not a valid integer range"."""

    name = "whole number"


class _Tokens(WholeNumber):
    """Also in the short form in which ctxtop prints them."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value).strip().lower()
        if found := re.fullmatch(r"(\d{1,9}(?:\.\d{1,6})?)([km])", text):
            text = str(round(float(found[1]) * {"k": 1e3, "m": 1e6}[found[2]]))
        elif re.fullmatch(r"\d{1,3}(,\d{3})+", text):
            text = text.replace(",", "")
        try:
            return super().convert(int(text), param, ctx)
        except (ValueError, click.BadParameter):
            self.fail(f"{value!r} is not a number of tokens up to 1000M, such as 200000, 200k or 1M.", param, ctx)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
window_option = click.option(
    "--window", type=_Tokens(1, 10**9), metavar="TOKENS", help="The window's size, such as 200k or 1M."
)


class _Output:
    """Standard output, and what becomes of a command when it cannot be written."""

    def __init__(self) -> None:
        self._reader_left = False

    def write(self, data: bytes, flush: bool = True) -> None:
        if self._reader_left:  # as `head` does; a command that had no more to say ends with its own status
            sys.exit(0)
        try:
            sys.stdout.buffer.write(data)
            if flush:
                sys.stdout.flush()
        except OSError as error:
            discard_output()
            if not isinstance(error, BrokenPipeError):
                raise BadInput(f"cannot write the output: {error.strerror}") from None
            self._reader_left = True


write = _Output().write


def discard_output(stream: TextIO | None = None) -> None:
    """Else Python would try once more, as it exits, to write what is left."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), (stream or sys.stdout).fileno())


def say(text: str, end: str = "\n") -> None:
    write(utf8((inert(text) if sys.stdout.isatty() else text) + end))


def say_json(value: object) -> None:
    say(to_json(value))


def tell(text: str) -> None:
    """For the person, on stderr, so that stdout carries only data."""
    try:
        click.echo(utf8(inert(text)), err=True)
    except OSError:
        discard_output(sys.stderr)


def warn(text: str) -> None:
    tell(f"ctxtop: {text}")


def _cells(text: str) -> int:
    if text.isascii():  # rich is slow to import
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(_cells(row[at]) for row in rows) for at in range(len(rows[0]))]
    padded = ([text + " " * (width - _cells(text)) for text, width in zip(row, widths, strict=False)] for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def all_commands(context: click.Context) -> click.Group:
    root = context.find_root().command
    assert isinstance(root, click.Group)
    return root


def standing_json(standing: "Standing | None", modified: float) -> dict[str, object]:
    if standing is None:
        return {"attention": None, "turn": None}
    turn = {"state": standing.phase, "detail": standing.detail or None, "last_action": standing.last_action or None}
    return {"attention": standing.attention(modified), "turn": turn | {"since": standing.since}}


def load_config() -> "ConfigFile":
    from ...engine.control.config_file import ConfigFile

    config_file = ConfigFile()
    config_file.current()
    if config_file.error:
        warn(f"{config_file.error}; using the last good config")
    return config_file


def no_sessions() -> NotFound:
    from ...engine.catalog.discovery import searched_folders

    return NotFound(f"no sessions in {', '.join(map(str, searched_folders()))}. Try `ctxtop demo`")


def survey(catalog: "Catalog") -> "list[SessionSummary]":
    summaries = catalog.survey()
    for warning in catalog.warnings:
        warn(warning)
    return summaries


def logs_in(catalog: "Catalog") -> "list[SessionSummary]":
    summaries = catalog.logs()
    catalog.save()
    for warning in catalog.warnings:
        warn(warning)
    return summaries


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
