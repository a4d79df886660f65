"""Setting one message out for the reader: prose as Markdown, edits as diffs, and results as what they hold."""

import re
from contextlib import suppress

import msgspec

from ...engine.model.action import Action
from ...engine.model.message import Block
from ...engine.model.table import Kind
from ...engine.reading.actions import action_behind, actions_at
from ...engine.reading.log import Log
from ...widgets.document import Document
from .history import call_of, relative

_MOST_REFORMATTED = 200_000
_PATCH = re.compile(r"^diff --git |^@@ -\d+(?:,\d+)? \+\d", re.MULTILINE)
_ARGUMENT_NAME = re.compile(r"[\w.\[\]-]{1,80}: ")
_PROSE = (Kind.USER, Kind.DELEGATOR, Kind.ASSISTANT, Kind.SUMMARY, Kind.NOTICE)
_OUTCOMES = {"failed": ("  ✗ failed", "bad bold"), "pending": ("  no result", "muted")}


def add_message(document: Document, log: Log, row: int) -> None:
    message, kind = log.message(row), log.session.table.kind[row]
    actions = iter(actions_at(log, row))
    answered = action_behind(log, row) if message.answers and not message.calls else None
    if answered:
        _add_heading(document, log, answered, with_target=True)
        if answered.intent.verb == "edit":
            _add_changes(document, log, answered)
    for block in message.blocks:
        if not block.text.strip() and block.type != "call":
            continue
        document.paragraph()
        if block.type == "call":
            _add_call(document, log, block, next(actions))
        elif block.type == "reasoning":
            document.add("Reasoning\n", "muted bold")
            document.add_markdown(block.text, "muted italic")
        elif block.type != "text":
            document.add(block.text, "muted")
        elif kind in _PROSE or (answered and answered.intent.verb == "delegate"):
            document.add_markdown(block.text)
        else:
            _add_output(document, block.text, answered)


def _add_heading(document: Document, log: Log, action: Action, with_target: bool) -> None:
    call = call_of(log, action.tool, action.intent)
    document.add(f"▸ {call.tool}", "results bold")
    document.add(f" {call.target}" if with_target and call.target else "", "bold")
    document.add(*_OUTCOMES.get(action.outcome, ("", "")))
    document.add("\n")


def _add_changes(document: Document, log: Log, action: Action) -> None:
    path = action.intent.target
    for number, change in enumerate(action.intent.changes):
        if number or change.path != path:
            document.add("⋯\n" if change.path == path else f"\n{relative(change.path, log.header.cwd)}\n", "bold")
        path = change.path
        if action.intent.verb == "write":
            document.add_code(change.after, path)
        else:
            document.add_change(change.before, change.after)


def _add_call(document: Document, log: Log, block: Block, action: Action) -> None:
    intent = action.intent
    _add_heading(document, log, action, with_target=bool(intent.changes))
    if intent.changes:
        return _add_changes(document, log, action)
    before, command, after = (
        block.text.partition(intent.target) if intent.verb == "run" and intent.target else ("", "", block.text)
    )
    _add_arguments(document, before, block)
    document.add_code(command, "bash" if command else "")
    _add_arguments(document, relative(after, log.header.cwd) if intent.paths else after, block)


def _add_arguments(document: Document, text: str, block: Block) -> None:
    for line in text[:_MOST_REFORMATTED].splitlines(keepends=True):
        name = _ARGUMENT_NAME.match(line)
        size = name.end() if name and re.split(r"[.\[:]", name[0])[0] in block.arguments else 0
        document.add(line[:size], "muted")
        document.add(line[size:])
    document.add(text[_MOST_REFORMATTED:])


def _add_output(document: Document, text: str, answered: Action | None) -> None:
    if answered and answered.intent.verb == "read" and answered.outcome == "ok" and len(answered.intent.paths) == 1:
        return document.add_code(text, answered.intent.paths[0])
    if text.lstrip()[:1] in ("{", "[") and len(text) <= _MOST_REFORMATTED:
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            return document.add_code(msgspec.json.format(text), "json")
    patch = _PATCH.search(text, 0, 4000)
    start = patch.start() if patch else len(text)
    document.add(text[:start])
    document.add_patch(text[start:])
