"""Taking a session's text away: to the clipboard, or to a file."""

import os
import re
from pathlib import Path
from typing import Any

from ..engine.model.text import plural
from ..engine.recall import export
from .feed.update import Update
from .navigator import Navigator
from .screens.base import BaseScreen
from .screens.dialogs import AskLine


def copy_chosen(screen: BaseScreen[Any], navigator: Navigator) -> None:
    def copy(text: str) -> None:
        screen.host_app.copy_to_clipboard(text)
        screen.say(f"Copied {plural(len(text), 'character')}.")

    if rows := navigator.chosen_rows:
        navigator.read(lambda opened: b"".join(export.render(opened.log, rows, "text")).decode(), copy)


def export_listed(screen: BaseScreen[Any], navigator: Navigator, update: Update) -> None:
    rows, open_copy = sorted(navigator.marked) or list(update.history.rows), navigator.open_copy()

    def write(name: str) -> Path:
        log, path = open_copy().log, Path(os.path.expanduser(name))
        originals = rows if update.view.scope.anchor is None else [log.session.original(row) for row in rows]
        export.save(log, originals, "jsonl" if name.endswith((".jsonl", ".json")) else "markdown", path)
        return path

    def save(name: str | None) -> None:
        if name:
            screen.in_background(lambda: write(name), lambda path: screen.say(f"Wrote {path}."))

    which = "marked" if navigator.marked else "listed"
    hint = f"The {plural(len(rows), 'row')} {which}, as Markdown (.md) or JSON lines (.jsonl)."
    screen.open_dialog(AskLine("Export", hint, re.sub(r"[^\w-]", "_", update.snapshot.header.id)[:60] + ".md"), save)
