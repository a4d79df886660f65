"""The one line of `status --line`."""

import os
import re
import sys
import threading
import time
from contextlib import suppress

from ...engine.model.errors import BadInput
from ...engine.model.text import age, inert, one_line, short
from .common import follow

_FIGURES = ("used", "window", "percent", "budget", "left", "steps", "number")
_WORDS = ("state", "attention", "turn", "detail", "action", "since", "title", "host", "model", "id", "folder")
FIELD_LIST = " ".join(f"{{{name}}}" for name in (*_FIGURES, *_WORDS))
_FIELD = re.compile(r"(?<![#$])\{(\w+)(?::(\d{1,4}))?\}")
"""tmux's `#{…}` and a shell's `${…}` are not ours."""
_LOOKALIKES = str.maketrans("#%$`\\!", "♯％＄ˋ∖ǃ")
"""For what tmux or a shell's prompt would act on. No escape would do, as each expands a different number of times."""
_INPUT_SECONDS = 0.25
_INPUT_BYTES = 1 << 20
_DETAIL = 50


def _given() -> tuple[str | None, int | None]:
    """The log and the window's size that a host names on stdin. An open pipe that stays silent is not waited for."""
    from ...engine.model.message import as_object, as_text
    from ...engine.storage.scan import BAD_ROW, parse_object

    received = bytearray()

    def read() -> None:
        with suppress(OSError):
            while len(received) < _INPUT_BYTES and (more := os.read(0, _INPUT_BYTES)):
                received.extend(more)

    if sys.stdin and not sys.stdin.isatty():
        (reading := threading.Thread(target=read, daemon=True)).start()
        reading.join(_INPUT_SECONDS)
    try:
        given = parse_object(bytes(received))
    except BAD_ROW:
        return None, None
    size = as_object(given.get("context_window")).get("context_window_size")
    return as_text(given.get("transcript_path")) or None, size if isinstance(size, int) and size > 0 else None


def _values(session: str | None, window: int | None) -> dict[str, str]:
    from ...engine.catalog.registry import channel_of
    from ...engine.reading.actions import title_of
    from ...engine.recall.attention import standing_of

    opened = follow(session, window)
    log, live = opened.log, opened.is_live()
    opened.reported = channel_of(opened).state(True).reported if live else None
    meter, standing = opened.gauge().meter(log.session.last_row, log.session.surface), standing_of(log, live)
    attention = standing.attention(log.modified)
    values = {
        "used": short(meter.used),
        "window": "~" * (meter.scale.window_origin == "assumed") + short(meter.scale.window),
        "percent": meter.percent,
        "budget": meter.budget_percent,
        "left": short(meter.left),
        "steps": meter.steps_left,
        "number": len(log.session.windows),
        "state": attention or log.activity(live),
        "attention": attention or "",
        "turn": standing.phase,
        "detail": standing.detail if attention else "",
        "action": standing.last_action,
        "since": age(time.time() - standing.since),
        "title": title_of(log),
        "host": log.header.host,
        "model": log.session.limits_at(log.session.last_row).model,
        "id": log.header.id,
        "folder": re.split(r"[/\\]", log.header.cwd.rstrip("/\\"))[-1],
    }
    return {name: "?" if value is None else str(value) for name, value in values.items()}


def _usual(values: dict[str, str]) -> str:
    parts = {
        "{used}/{window}" + " {percent}%" * (values["percent"] != "?"): True,
        "{left} to reset": values["left"] != "?",
        "window {number}": values["number"] != "1",
        "{state}" + f": {{detail:{_DETAIL}}}" * bool(values["detail"]): True,
    }
    return " · ".join(part for part, known in parts.items() if known)


def status_line(session: str | None, template: str | None, window: int | None) -> str:
    """What comes from the log is inert on a terminal, in tmux and in a prompt. The template is kept as it is."""
    for name, _ in _FIELD.findall(template or ""):
        if name not in (*_FIGURES, *_WORDS):
            raise BadInput(f"--format has no field {{{name}}}; it has {FIELD_LIST}")
    if session is None:
        session, size = _given()
        window = window or size
        if session and not (os.path.isfile(session) and os.path.getsize(session)):
            return ""  # a host writes its log only after the first prompt
    values = _values(session, window)

    def filled(field: re.Match[str]) -> str:
        return inert(one_line(values[field[1]], int(field[2] or 200))).translate(_LOOKALIKES)

    return _FIELD.sub(filled, _usual(values) if template is None else template)
