"""What the tools of pi and omp do."""

from ...model.action import Intent
from ...model.message import Block
from ...reading.vocabulary import Tool, editing_tools, intent_of

_TOOLS = {
    "read": Tool("read", "path"),
    "edit": Tool("edit", "path", "oldText", "newText"),
    "write": Tool("write", "path", after="content"),
    "bash": Tool("run", "command"),
    "grep": Tool("search", "pattern", place="path"),
    "find": Tool("search", "pattern", place="path"),
    "ls": Tool("search", "path", place="path"),
}
EDITING = editing_tools(_TOOLS)


def intent(call: Block) -> Intent:
    return intent_of(call, _TOOLS)
