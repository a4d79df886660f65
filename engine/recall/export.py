"""Rows as text, Markdown, JSON lines or the stored bytes. Each format is complete and exact."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ..model.errors import BadInput, Refused
from ..model.message import Json
from ..model.session import Session
from ..model.table import Fate
from ..model.text import inert, one_line, to_json, utf8
from ..reading.actions import title_of
from ..reading.log import Log
from ..storage.private import create_private

Format = Literal["text", "markdown", "jsonl", "raw"]


def _relation(session: Session, copy: int) -> str:
    return "put back from" if session.anchors[session.anchor_at(copy)].kind == "restore" else "shortened from"


def heading(log: Log, row: int) -> str:
    session = log.session
    kind = one_line(log.message(row).event, 40) if session.fate[row] == Fate.LOG_ONLY else session.role(row)
    original = session.original(row)
    shortened = f" · {_relation(session, row)} #{session.name(original)}" if original != row else ""
    inherited = " · inherited" if row < session.inherited else ""
    return f"#{session.name(row)} {kind} · {session.describe(row)}{shortened}{inherited}"


def item_json(session: Session, row: int) -> Json:
    part = {"part": session.table.part[row]} if session.table.part[row] else {}
    state = {"state": session.state(row), "hidden_by": session.hidden_by(row)}
    return {
        "session": session.header.id,
        "seq": session.table.seq[row],
        **part,
        "role": session.role(row),
        "voice": session.voice(row),
        **state,
        "inherited": row < session.inherited,
    }


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&!|~]", r"\\\g<0>", inert(one_line(text)))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}text\n{text}\n{fence}\n"


def render(log: Log, rows: list[int], form: Format) -> Iterator[bytes]:
    session, table = log.session, log.session.table
    if form == "markdown":
        yield utf8(
            f"# {_escaped(title_of(log) or 'Session')}\n\n{log.reader.title} session {_escaped(session.header.id)}\n"
        )
    previous = None
    for row in rows:
        if form == "raw":
            if previous != (previous := (table.frame[row], table.start[row])):  # parts share one stored row
                yield log.raw(row) + b"\n"
            continue
        message = log.message(row)
        if form == "jsonl":
            yield utf8(to_json(item_json(session, row) | {"event": message.event, "text": message.text}) + "\n")
        elif form == "markdown":
            yield utf8(f"\n## {_escaped(heading(log, row))}\n\n{_fenced(message.text)}")
        else:
            yield utf8(message.text if len(rows) == 1 else f"── {inert(heading(log, row))} ──\n{message.text}\n\n")


def save(log: Log, rows: list[int], form: Format, path: Path) -> None:
    try:
        with create_private(path) as file:
            try:
                file.writelines(render(log, rows, form))
                file.flush()
            except OSError:
                path.unlink()
                raise
    except FileExistsError:
        raise Refused(f"{path} exists and is not overwritten; choose another name") from None
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
