"""A line on the terminal that says how far a slow command has come."""

import sys
import time

import click

_QUIET_SECONDS = 0.2


class ProgressLine:
    """On stderr, and only once the command has kept a person waiting."""

    def __init__(self) -> None:
        self._began, self._shown = time.monotonic(), ""

    def show(self, text: str) -> None:
        if text != self._shown and time.monotonic() - self._began > _QUIET_SECONDS and sys.stderr.isatty():
            click.echo(f"\r{text:<{len(self._shown)}}", err=True, nl=False)
            self._shown = text

    def reading(self, done: int, total: int) -> None:
        self.show(f"Reading sessions: {done:,} of {total:,}")

    def clear(self) -> None:
        """Before anything else is printed."""
        if self._shown:
            click.echo(f"\r{' ' * len(self._shown)}\r", err=True, nl=False)
            self._shown = ""

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
