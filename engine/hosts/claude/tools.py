"""What the tools of Claude Code do."""

from ...model.action import Intent
from ...model.message import Block, as_objects, as_text
from ...reading.vocabulary import Tool, editing_tools, intent_of

_TOOLS = {
    "Read": Tool("read", "file_path"),
    "Edit": Tool("edit", "file_path", "old_string", "new_string"),
    "MultiEdit": Tool("edit", "file_path", "old_string", "new_string"),
    "NotebookEdit": Tool("edit", "notebook_path", after="new_source"),
    "Write": Tool("write", "file_path", after="content"),
    "Bash": Tool("run", "command"),
    "PowerShell": Tool("run", "command"),
    "Grep": Tool("search", "pattern", place="path"),
    "Glob": Tool("search", "pattern", place="path"),
    "WebFetch": Tool("fetch", "url"),
    "WebSearch": Tool("fetch", "query"),
    "Task": Tool("delegate", "description"),
    "Agent": Tool("delegate", "description"),
    "SendMessage": Tool("delegate", "message"),
    "NotebookRead": Tool("read", "notebook_path"),
    "LS": Tool("search", "path", place="path"),
    "LSP": Tool("search", "operation", place="filePath"),
    "AskUserQuestion": Tool("ask"),
    "ExitPlanMode": Tool("ask", "plan"),
}
EDITING = editing_tools(_TOOLS)
ASKING = frozenset(name for name, tool in _TOOLS.items() if tool.verb == "ask")


def intent(call: Block) -> Intent:
    if questions := as_objects(call.arguments.get("questions")) if call.tool == "AskUserQuestion" else []:
        return Intent("ask", " ".join(as_text(question.get("question")) for question in questions))
    return intent_of(call, _TOOLS)
