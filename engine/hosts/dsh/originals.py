"""The marks that three published plugins leave in a log.

They are dsh-context-continuum, dsh-notes-context and dsh-context-window. A marker counts only in a message
whose source can have written it, since any message can quote one.
"""

import json
import re
from typing import NamedTuple

from ...model.message import Json, as_object, as_text
from ...model.record import FOREIGN

MEMO_TOOLS = {"context_notes": "text", "notes": "note"}

_INDEX_MARKER = "<!-- CONTINUUM-INDEX v1 -->"
_ENTRY = re.compile(r"^### T\d+ .*(?:\n- .*)*", re.MULTILINE)
_REVISION = re.compile(r"Notebook revision (\d{1,9}) —")
_WINDOW_ID = re.compile(r"Current context window id ([\w-]+)")
_HANDOFF_IDS = re.compile(r"Context window \d+ \(id ([\w-]+)\) ended; this is context window \d+ \(id ([\w-]+)\)")


class Sign(NamedTuple):
    """What one of those plugins' messages says."""

    kind: str = ""
    """The kind of anchor, on a checkpoint."""
    window_id: str = ""
    previous_id: str = ""
    carries_task: bool = True
    reminder: bool = False
    revision: int | None = None
    confirms: str = ""
    """Id of the note-writing call that this result confirms."""


def notebook_revision(source: Json) -> int | None:
    revision = source.get("revision")
    ours = as_text(source.get("kind")).endswith("notes-context/notebook")
    return revision if ours and isinstance(revision, int) and 0 < revision < 1 << 30 else None


def _from_context_window(source: Json) -> bool:
    return source.get("kind") == "plugin:context-window" or source.get("plugin") == "context-window"


def _is_index(text: str) -> bool:
    return (text.partition("<compacted-summary>")[2] or text).lstrip().startswith(_INDEX_MARKER)


def _sign_of_checkpoint(source: Json, text: str) -> Sign | None:
    if _from_context_window(source):
        ids = _HANDOFF_IDS.search(text)
        carries = any(tag in text for tag in ("<last_human_request>", "<notes>", "<objective", "<remaining_work>"))
        return Sign("handoff", ids[2] if ids else "", ids[1] if ids else "", carries)
    if _is_index(text):
        return Sign("index")
    if "<context-window-rollover>" in text:
        return Sign("notebook", carries_task="No persistent notebook was recorded" not in text)
    summary = text.partition("<compacted-summary>")[2].removesuffix("</compacted-summary>") or text
    return None if summary.strip() else Sign(carries_task=False)


def sign_of_message(source: Json, text: str, replaces: bool) -> Sign | None:
    if replaces:
        return _sign_of_checkpoint(source, text)
    if _from_context_window(source):
        found = _WINDOW_ID.search(text)
        return Sign(window_id=found[1] if found else "", reminder="nearly exhausted" in text)
    if as_text(source.get("kind")).endswith("notes-context/reminder"):
        return Sign(reminder=True)
    revision = notebook_revision(source)
    return Sign(revision=revision) if revision else None


def sign_of_result(source: Json, text: str) -> Sign | None:
    revision = _REVISION.search(text, 0, 200)
    if revision or text.startswith("Noted ("):
        return Sign(revision=int(revision[1]) if revision else None, confirms=as_text(source.get("callId")))
    return None


def written(call: Json) -> str | None:
    """The text that a `tool/call` asks a note tool to store."""
    try:
        text = as_object(json.loads(call["arguments"]))[MEMO_TOOLS[call["name"]]]
    except (ValueError, KeyError, TypeError):
        return None
    return text if isinstance(text, str) else None


def values_of_message(source: Json, text: str, replaces: bool) -> dict[str, list[str]]:
    if notebook_revision(source):
        return {FOREIGN: [text.partition("<context-notebook>\n")[2].rpartition("\n</context-notebook>")[0]]}
    if replaces and _is_index(text):
        return {FOREIGN: _ENTRY.findall(text)[-1:]}
    return {}
