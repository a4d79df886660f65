"""What the tools of DSH do."""

from ...model.action import Intent
from ...model.message import Block, as_objects, as_text
from ...reading.vocabulary import Tool, editing_tools, intent_of

_TOOLS = {
    "read": Tool("read", "file_path"),
    "read_image": Tool("read", "file_path"),
    "edit": Tool("edit", "file_path", "old_string", "new_string"),
    "str_replace_editor": Tool("edit", "path", "old_str", "new_str"),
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
_EDITOR_COMMANDS = {"view": Tool("read", "path"), "create": Tool("write", "path", after="file_text")}
EDITING = editing_tools(_TOOLS)


def intent(call: Block) -> Intent:
    if call.tool == "str_replace_editor" and (tool := _EDITOR_COMMANDS.get(as_text(call.arguments.get("command")))):
        return intent_of(call, {call.tool: tool})
    if call.tool == "job_output":
        return Intent("other", awaits=as_text(call.arguments.get("job_id")))
    if call.tool == "ask_user_question":
        return Intent(
            "ask", " ".join(as_text(each.get("question")) for each in as_objects(call.arguments.get("questions")))
        )
    return intent_of(call, _TOOLS)
