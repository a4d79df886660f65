"""Keeping a dialog up with a log that grows, without taking the processor from the keys."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...engine.control.open_session import OpenSession
from ...engine.model.errors import BadInput
from .base import BaseScreen

_LOOK_SECONDS = 0.4
_REST_FOR_WORK = 5
"""The pause after a look is at least this many times as long as the look was."""


class Growth:
    """Tells when a copy of a session has changed. Hold the copy's lock."""

    def __init__(self, opened: OpenSession) -> None:
        self._opened = opened
        self._seen = self._state()

    def _state(self) -> object:
        log = self._opened.log
        return log, log.end_of(), self._opened.config

    def read_on(self) -> bool:
        """False too if the log has gone, which the session screen says."""
        with suppress(BadInput):
            self._opened.refresh()
        before, self._seen = self._seen, self._state()
        return before != self._seen


def follow(
    screen: BaseScreen[Any], look: Callable[[], bool], show: Callable[[], object], pause: float = _LOOK_SECONDS
) -> None:
    """Until the screen closes, run `look` on another thread, one at a time, and `show` after each that found news."""

    def timed() -> tuple[bool, float]:
        began = time.monotonic()
        return look(), time.monotonic() - began

    def looked(outcome: tuple[bool, float]) -> None:
        if outcome[0]:
            show()
        screen.set_timer(max(pause, _REST_FOR_WORK * outcome[1]), begin)

    def begin() -> None:
        if screen.is_active:
            screen.in_background(timed, looked)
        else:  # a question about what it shows lies over it
            screen.set_timer(_LOOK_SECONDS, begin)

    begin()
