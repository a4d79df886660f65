"""What the tools of DSH do."""

from ...model.action import Intent
from ...model.message import Block
from ...reading.vocabulary import Tool, editing_tools, intent_of

_TOOLS = {
    "read": Tool("read", "file_path"),
    "read_image": Tool("read", "file_path"),
    "edit": Tool("edit", "file_path", "old_string", "new_string"),
    "write": Tool("write", "file_path", after="content"),
    "bash": Tool("run", "command"),
    "pwsh": Tool("run", "command"),
    "grep": Tool("search", "pattern", place="path"),
    "glob": Tool("search", "pattern", place="path"),
    "web_fetch": Tool("fetch", "url"),
    "web_search": Tool("fetch"),
    "subagent": Tool("delegate", "description"),
    "subagent_fork": Tool("delegate", "description"),
    "send_message": Tool("delegate", "message"),
    "ask_user_question": Tool("ask"),
    "exit_plan_mode": Tool("ask", "plan"),
}
EDITING = editing_tools(_TOOLS)


def intent(call: Block) -> Intent:
    return intent_of(call, _TOOLS)
