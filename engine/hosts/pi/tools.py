"""What the tools of pi and omp do."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...model.action import FileChange, Intent
from ...model.message import Block, Json, all_text, as_objects, as_text
from ...reading.vocabulary import Tool, editing_tools, intent_of

_TOOLS = {
    "read": Tool("read", "path"),
    "edit": Tool("edit", "path"),
    "ast_edit": Tool("edit"),
    "write": Tool("write", "path", after="content"),
    "bash": Tool("run", "command"),
    "powershell": Tool("run", "command"),
    "eval": Tool("run", "code"),
    "grep": Tool("search", "pattern", place="path"),
    "search": Tool("search", "pattern", place="path"),
    "find": Tool("search", "pattern", place="path"),
    "ast_grep": Tool("search", "pat", place="path"),
    "glob": Tool("search", "path", place="path"),
    "ls": Tool("search", "path", place="path"),
    "web_search": Tool("fetch", "query"),
    "task": Tool("delegate", "task"),
    "ask": Tool("ask", "question"),
}
EDITING = editing_tools(_TOOLS)
_PATCHED_FILE = re.compile(r"^(?:\[(.+)#[0-9A-Fa-f]{4}\]|\*\*\* (?:Add|Update|Delete) File: (.+))$", re.MULTILINE)
_LINE_SELECTORS = re.compile(r"(?::(?:raw|conflicts|L?\d[\d,+L-]*)){1,2}$")


def _hunk(path: str, lines: str) -> FileChange:
    rows = lines.split("\n")
    before, after = ("\n".join(row[1:] for row in rows if row.startswith((sign, " "))) for sign in "-+")
    return FileChange(path, before, after)


def _changes(given: Json) -> Iterator[FileChange]:
    """omp's `edit` takes one of several forms, by the model: a patch, diffs of one file, or replacements as pi's."""
    parts = _PATCHED_FILE.split(as_text(given.get("input")))
    for tagged, named, lines in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        yield _hunk(tagged or named, lines)
    path = as_text(given.get("path"))
    for edit in (as_objects(given.get("edits")) or [given]) if path else ():
        if "diff" in edit:
            diff = as_text(edit["diff"])
            yield FileChange(path, "", diff) if edit.get("op") == "create" else _hunk(path, diff)
        else:
            before, after = (as_text(edit.get(f"{side}Text") or edit.get(f"{side}_string")) for side in ("old", "new"))
            yield FileChange(path, before, after)


def _editing(paths: list[str], changes: tuple[FileChange, ...] = ()) -> Intent:
    return Intent("edit", paths[0] if paths else "", tuple(dict.fromkeys(paths)), changes)


def intent(call: Block) -> Intent:
    given, usual = call.arguments, intent_of(call, _TOOLS)
    match call.tool:
        case "edit":
            changes = tuple(_changes(given))
            return _editing([change.path for change in changes], changes)
        case "ast_edit":
            return _editing(all_text(given.get("paths"))[0].text.splitlines())
        case "read" if usual.target.startswith(("http://", "https://")):
            return Intent("fetch", usual.target)
        case "read" if usual.target:
            path = _LINE_SELECTORS.sub("", usual.target)
            return Intent("read", path, () if "://" in path else (path,))
        case "ask" | "task" if not usual.target:
            several, each = ("questions", "question") if call.tool == "ask" else ("tasks", "task")
            return replace(usual, target="\n".join(as_text(one.get(each)) for one in as_objects(given.get(several))))
        case _:
            return usual
