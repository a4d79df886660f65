"""The append-only session index: one entry for each anchor, never rewritten."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from os.path import exists, join

from ..model.config import Config
from ..model.errors import Refused
from ..model.message import Json
from ..model.quoting import inline
from ..model.record import FOREIGN, entry_key
from ..model.table import ORDER_KINDS, Kind
from ..model.text import one_line
from ..reading.actions import actions_at, order_at
from ..reading.log import Log
from .strategy import Body, ModelAccess, Reply, Strategy

SHOWN = 24
PROMPT = """\
Pause the task for a moment. Your older messages are about to leave the context, and a short index entry will \
stand for the work in them since the last entry. Call no tool. Answer with these five lines and nothing else, \
each on one line, in the language of the conversation:
TITLE: what that part of the work was about, in under 60 characters
STATUS: done or not done, and the outcome
OPEN: the question that is still unanswered, or none
DOING: what you are in the middle of
NEXT: the step that you will take next"""

_MOST_DELIVERABLES = 40
_MOST_CAUGHT_UP = 4000
"""Messages searched for the deliverables of anchors that others made, newest first; a step is waiting."""
_REASONING = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_STRAY_CLOSE = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_FIELD = re.compile(
    r"^[\s>*#-]{0,8}(TITLE|STATUS|OPEN|DOING|NEXT)\**\s?[:：][* \t]*(\S.*)$", re.MULTILINE | re.IGNORECASE
)


def archived_through(newest: int) -> int:
    return max(0, newest - SHOWN)


def parse_reply(reply: str) -> dict[str, str]:
    answer = _STRAY_CLOSE.split(_REASONING.sub("", reply))[-1]
    return {name.lower(): one_line(value, 300) for name, value in _FIELD.findall(answer)}


def _presented(log: Log, rows: range) -> Iterator[tuple[str, str]]:
    session = log.session
    presented = session.stored.get("files", ())
    for row in presented[bisect_left(presented, rows.start) :]:
        for path in log.values("files", row) if row in rows else ():
            yield path, f" (#{session.name(row)}, {'on disk' if exists(join(session.header.cwd, path)) else 'missing'})"


def _written(log: Log, span: Sequence[int]) -> Iterator[tuple[str, str]]:
    """The files of the edits and writes that succeeded."""
    edits, replies = log.session.edits, [row for row in span if log.session.table.kind[row] == Kind.ASSISTANT]
    if replies:
        for row in edits[bisect_left(edits, min(replies)) : bisect_right(edits, max(span))]:
            done = (action.intent for action in actions_at(log, row) if action.outcome == "ok")
            yield from ((path, "") for intent in done if intent.verb in ("edit", "write") for path in intent.paths)


def _deliverables(log: Log, number: int, span: Sequence[int]) -> str:
    window = log.session.window_rows(number)
    before = {path for path, _ in _presented(log, range(window.start))}
    found: dict[str, str] = {}
    for path, mark in (*(each for each in _presented(log, window) if each[0] not in before), *_written(log, span)):
        found.setdefault(path, mark)
    return ", ".join([inline(path) + mark for path, mark in found.items()][:_MOST_DELIVERABLES]) or "none"


def _request_behind(log: Log, span: Sequence[int]) -> str:
    """The span's first request or, if the user said nothing in it, the last one before it."""
    session = log.session
    typed = [row for row in span if session.table.kind[row] in ORDER_KINDS]
    rows = typed or [row for row in session.orders if span and row < max(span)][-1:]
    return order_at(log, rows[0]).text if rows else ""


def make_entry(log: Log, number: int, span: Sequence[int], fields: dict[str, str], thorough: bool = True) -> str:
    title = one_line(fields.get("title") or _request_behind(log, span) or f"Window {number}", 60)
    seqs = log.session.seqs(list(span)) or [0]
    deliverables = _deliverables(log, number, span) if thorough else "not recorded"
    unknown = f"not recorded; {len(span)} messages, up to seq {max(seqs)}"
    return (
        f"### T{number} {title}\n- Status: {fields.get('status', unknown)}\n"
        f"- Open: {fields.get('open', 'not recorded')}\n- Deliverables: {deliverables}"
    )


def stored_entry(log: Log, number: int) -> str:
    row = log.session.memory.entries.get(number)
    return "" if row is None else "".join(log.values(entry_key(number), row) or log.values(FOREIGN, row))


def _build(log: Log, span: Sequence[int], reply: str) -> Body:
    """The index as it stands once `span` is replaced. Anchors that others made get an entry from the log."""
    anchors, fields = log.session.numbered(), parse_reply(reply)
    newest = len(anchors) + 1
    archived = archived_through(newest)
    entries = {number: stored_entry(log, number) for number in range(archived + 1, newest)}
    new, to_read = dict[int, str](), 0
    for number in reversed([number for number in entries if not entries[number]]):
        to_read += len(shadowed := anchors[number - 1].shadowed)
        new[number] = make_entry(log, number, shadowed, {}, to_read <= _MOST_CAUGHT_UP)
    new[newest] = make_entry(log, newest, span, fields)
    pointer = (
        [f"T1{f' to T{archived}' if archived > 1 else ''}: archived; still readable by anchor."] if archived else []
    )
    state = [f"- {name.title()}: {fields[name]}" for name in ("doing", "next") if name in fields]
    parts = ["## Session index", *pointer, *(entries | new).values(), *(["## Current state", *state] if state else [])]
    return Body("\n".join(parts), new)


class Index(Strategy):
    """The model writes one short entry for each window, and the checkpoint lists them all."""

    name = "index"
    about = "an append-only index; one model call for each entry"
    needs = frozenset({"replace", "ask"})
    calls_model = True
    trigger_ratio = 0.5
    own_keys = ("maxTokens", "summarizationProvider", "summarizationModel")

    def consult(self, model: ModelAccess | None, config: Config, seqs: list[int]) -> Reply:
        options: Json = {"maxTokens": config.max_tokens} if config.max_tokens else {}
        if config.summarization_model:
            options |= {"provider": config.summarization_provider, "model": config.summarization_model}
        why = "the window is too full for a model call"
        if model:
            try:
                reply, why = model.ask_model(PROMPT, options), "the reply held no entry"
                if parse_reply(reply):
                    return Reply(reply)
            except Refused as error:
                why = one_line(str(error))
        return Reply(missing=f"entry built from the log: {why}")

    def body(self, log: Log, span: Sequence[int], reply: str) -> Body:
        return _build(log, span, reply)
