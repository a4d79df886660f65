"""What the tools of Codex do."""

import re
from collections.abc import Iterator

from ...model.action import FileChange, Intent
from ...model.message import Block, as_text
from ...reading.vocabulary import Tool, editing_tools, intent_of

_TOOLS = {
    "exec_command": Tool("run", "cmd"),
    "shell_command": Tool("run", "command"),
    "view_image": Tool("read", "path"),
    "web_search_call": Tool("fetch", "query"),
    "spawn_agent": Tool("delegate", "message"),
    "send_input": Tool("delegate", "message"),
    "request_user_input": Tool("ask"),
    "apply_patch": Tool("edit"),
}
_PATCHED_FILE = re.compile(
    r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.*)\n(?:\*\*\* Move to: .*\n)?((?:(?!\*\*\* ).*\n)*)"
)
EDITING = editing_tools(_TOOLS)


def _patch_changes(patch: str) -> Iterator[FileChange]:
    """One for each hunk, and one for a file that is only deleted or moved."""
    for section in _PATCHED_FILE.finditer(patch):
        for hunk in re.split(r"(?m)^@@ ?", section[2]):
            lines = hunk.split("\n")
            before, after = (
                "\n".join(line[1:] if line[:1] in "+- " else line for line in lines if line[:1] != other)
                for other in "+-"
            )
            if hunk.strip() or not section[2].strip():
                yield FileChange(section[1].strip(), before.strip("\n"), after.strip("\n"))


def intent(call: Block) -> Intent:
    if call.tool == "apply_patch":
        changes = tuple(_patch_changes(as_text(call.arguments.get("input")) or call.text))
        paths = tuple(dict.fromkeys(change.path for change in changes))
        return Intent("edit", ", ".join(paths), paths, changes)
    return intent_of(call, _TOOLS)
