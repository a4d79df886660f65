"""The dialogs that are only read: help, past notices and a session's problems."""

from collections.abc import Iterable, Sequence

from ...widgets.document import Document
from ...widgets.styled import clock
from ..keys import Key
from ..notices import Notice
from .dialogs import ShowText

_WORDS = {
    "context": "The messages that the model sees now.",
    "reset": "Swapping old messages for a checkpoint, to make room.",
    "compaction": "A reset that keeps a recent tail.",
    "handoff": "A reset with no model call and no tail.",
    "checkpoint": "The text that stands in for what a reset hid.",
    "anchor": "The record of a reset (T1, T2, …), a prune or a failure.",
    "window": "The part of a session between two resets (W1, W2, …).",
    "budget": "The room from a window's first request to its reset.",
    "limit": "The most tokens that the model takes; the reset is sooner.",
    "step": "One request to the model, and one bar of the chart.",
    "seq": "An event's number in the log, such as #402.",
    "order": "What directs the agent: from the user, or a delegator.",
    "delegator": "A parent agent or a schedule.",
    "pin": "Text that is put in every request until it is removed.",
    "brief": "What a summary left out, added after it.",
    "drop": "Shortening a result to a pointer that the model can follow.",
    "stale read": "Outdated, as the file has changed since; or repeated later.",
    "unlogged": "Sent to the model, but not in the log.",
    "cache miss": "A request that paid again for what had been cached.",
    "needs you": "It waits for an answer or approval, failed, or is looping.",
}
_SIGNS = {
    "●": "In context.",
    "T2": "Hidden by T2, and still in the log.",
    "cut": "Pruned: shortened or dropped within a window.",
    "off": "Abandoned: on a branch that was rewound.",
    "×  ·": "Never sent to the model; a bookkeeping row.",
    "↑402": "Inherited from the session that this one was forked from.",
    "✗": "The tool failed.",
    "▲": "A cache miss. Click it for its size and likely cause.",
    "✓  ✉": "A share of the budget was crossed; the model was told so.",
    "≈  ~": "Estimated; assumed.",
}
_MOVING = "Tab moves between panes, and Enter looks inside a line.\nA click on the chart travels to that step."
_LEVEL_STYLES = {"warning": "warn", "error": "bad"}


def help_dialog(keys: Iterable[Key]) -> ShowText:
    document = Document()
    for key in keys:
        document.add(f"{key.key:>5}  ", "accent bold")
        document.add(f"{key.name:<16}", "bold")
        document.add(f"{key.about}\n")
    document.add(f"\n{_MOVING} Ctrl+P finds a command.\n", "muted")
    for title, entries in (("Words", _WORDS), ("Signs", _SIGNS)):
        document.add(f"\n{title}\n", "accent bold")
        for word, meaning in entries.items():
            document.add(f"{word:<11}", "bold")
            document.add(f"{meaning}\n")
    return ShowText("Keys, words and signs", document)


def notices_dialog(notices: Sequence[tuple[float, Notice]]) -> ShowText:
    document = Document()
    for moment, notice in reversed(notices):
        document.add(f"{clock(moment, '%H:%M:%S')}  ", "muted")
        document.add(f"{notice.text}\n", _LEVEL_STYLES.get(notice.level, ""))
        document.add(f"{notice.typed}\n" if notice.typed else "", "user")
    document.add("" if notices else "There have been none.", "muted")
    return ShowText("Notices, newest first", document)


def problems_dialog(problems: Sequence[str], facts: Iterable[str]) -> ShowText:
    document = Document()
    document.add("\n".join(problems) or "No problems.", "bad" if problems else "good")
    document.add("\n\n" + "\n".join(filter(None, facts)), "muted")
    return ShowText("Problems", document)
