"""What the tools of Codex do, and how their results tell of failure."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from msgspec.structs import replace

from ...model.action import FileChange, Intent
from ...model.message import Block, as_objects, as_text
from ...reading.vocabulary import Tool, intent_of
from . import shell

_TOOLS = {
    "view_image": Tool("read", "path"),
    "read_file": Tool("read", "file_path"),
    "list_dir": Tool("search", "dir_path", place="dir_path"),
    "grep_files": Tool("search", "pattern", place="path"),
    "read_mcp_resource": Tool("fetch", "uri"),
    "spawn_agent": Tool("delegate", "message"),
    "send_input": Tool("delegate", "message"),
    "send_message": Tool("delegate", "message"),
    "followup_task": Tool("delegate", "message"),
}
_SHELLS = ("exec_command", "shell_command", "shell", "local_shell_call", "container.exec")
_PATCH_OPENING = "*** Begin Patch"
_PATCHED_FILE = re.compile(
    r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.*)\n(?:\*\*\* Move to: (.*)\n)?((?:(?!\*\*\* ).*\n)*)"
)
_PATCH_COMMAND = re.compile(r"(?:^cd ([^&\n]+?) &&|^|&&|;)[ \t]*apply_?patch\b", re.MULTILINE)
_JS_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`""", re.DOTALL)
_JS_COMMAND = re.compile(rf"""\bcmd["']?\s*:\s*({_JS_STRING.pattern})""", re.DOTALL)
_JS_TOOL = re.compile(r"\btools\.(\w+)\(")
_EXIT = re.compile(
    r"(?:Command: .*?\n)?(?:Chunk ID: \w+\n)?Wall time: [^\n]*\n"
    r"Process (?:exited with code (?P<code>-?\d+)|running with session ID (?P<session>\d+))",
    re.DOTALL,
)
_OLDER_EXIT = re.compile(r'Exit code: (-?\d+)\n|\{"output":.*"metadata":\{"exit_code":(-?\d+)')
_REFUSAL = re.compile(
    r"(?:[\w/]+|apply_patch verification|collab \w+) failed(?::| for )|failed to parse function arguments"
    r"|(?:exec command|patch) rejected|aborted(?: by user|$)|unsupported (?:custom tool )?call|Script (?:failed|error)"
)


def failed(output: str) -> bool:
    if ended := _EXIT.match(output):
        return ended["code"] not in (None, "0")
    if ended := _OLDER_EXIT.match(output):
        return (ended[1] or ended[2]) != "0"
    return bool(_REFUSAL.match(output))


def printed(output: str) -> str:
    if output.startswith('{"output":"'):
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(output, len('{"output":'))[0]
    elif heading := _EXIT.match(output) or _OLDER_EXIT.match(output):
        _, found, rest = output[heading.end() - 1 :].partition("\nOutput:")
        return rest.removeprefix("\n") if found else output
    return output


def printed_with_status_1(output: str) -> str | None:
    header, _, rest = output.partition("\nOutput:")
    ended = _EXIT.match(header) or _OLDER_EXIT.match(header)
    return rest if ended and ended[1] == "1" else None


def running(output: str) -> str:
    """The session in which a command goes on."""
    found = _EXIT.match(output)
    return (found and found["session"]) or ""


def _patch_changes(patch: str) -> Iterator[FileChange]:
    """One for each hunk, and one for a file that is only deleted or moved."""
    for section in _PATCHED_FILE.finditer(patch):
        for hunk in re.split(r"(?m)^@@ ?", section[3]):
            lines = hunk.split("\n")
            before, after = (
                "\n".join(line[1:] if line[:1] in "+- " else line for line in lines if line[:1] != other)
                for other in "+-"
            )
            if hunk.strip() or not section[3].strip():
                yield FileChange((section[2] or section[1]).strip(), before.strip("\n"), after.strip("\n"))


def _patch(patch: str, folder: str = "") -> Intent:
    changes = tuple(replace(each, path=posixpath.join(folder, each.path)) for each in _patch_changes(patch))
    paths = tuple(dict.fromkeys(change.path for change in changes))
    only_adds = bool(changes) and not re.search(r"(?m)^\*\*\* (?:Update|Delete) File: ", patch)
    return Intent("write" if only_adds else "edit", ", ".join(paths), paths, changes)


def _command(command: str, folder: str = "") -> Intent:
    before, opening, _ = command.partition(_PATCH_OPENING)
    if opening and (found := _PATCH_COMMAND.search(before)):
        return _patch(command, posixpath.join(folder, found[1].strip("'\"")) if found[1] else folder)
    return shell.intent(command, folder)


def _command_of(call: Block) -> str:
    given = call.arguments.get("cmd") or call.arguments.get("command")
    if not isinstance(given, list):
        return as_text(given)
    words = [as_text(word) for word in cast("list[object]", given)]
    if len(words) == 3 and words[1] in ("-lc", "-c", "-Command"):
        return words[2]
    return "\n".join(words) if words[:1] == ["apply_patch"] else shlex.join(words)


def _js_text(literal: str) -> str:
    with suppress(ValueError):
        return json.loads(literal)
    return re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), literal[1:-1])


def called_in(script: str) -> list[str]:
    return _JS_TOOL.findall(script)


def _script(source: str) -> Intent:
    """In code mode the model calls its tools from JavaScript. Only arguments that are written out can be told."""
    names = called_in(source)
    if "apply_patch" in names:
        patches = [_js_text(text) for text in _JS_STRING.findall(source) if _PATCH_OPENING in text]
        if (patch := _patch("\n".join(patches))).changes:
            return patch
    if "exec_command" in names and (commands := _JS_COMMAND.findall(source)):
        return _command("; ".join(map(_js_text, commands)))
    server = next((name.split("__")[1] for name in names if name.startswith("mcp__")), "")
    return Intent("other", ", ".join(dict.fromkeys(names)) or source, server=server)


def intent(call: Block) -> Intent:
    given = call.arguments
    if call.tool in _SHELLS:
        return _command(_command_of(call), as_text(given.get("workdir")))
    match call.tool:
        case "apply_patch":
            return _patch(as_text(given.get("input")) or call.text)
        case "write_stdin":
            return Intent("other", as_text(given.get("chars")), awaits=str(given.get("session_id")))
        case "exec":
            return _script(call.text)
        case "web_search_call":
            return Intent("fetch", as_text(given.get("query") or given.get("url")))
        case "request_user_input" | "request_user_input_async":
            questions = as_objects(given.get("questions"))
            return Intent("ask", " ".join(as_text(each.get("question") or each.get("title")) for each in questions))
        case _:
            return intent_of(call, _TOOLS)


def edits(call: Block) -> bool:
    """Quick enough to ask of every call."""
    return call.tool == "apply_patch" or (_PATCH_OPENING in call.text and bool(intent(call).changes))
