"""A tool call without its host's spelling."""

from typing import Literal

from msgspec import Struct

Verb = Literal["read", "edit", "write", "run", "search", "fetch", "delegate", "ask", "other"]
Outcome = Literal["ok", "failed", "pending"]


class FileChange(Struct, frozen=True):
    """One replacement in a file. A write has no `before`; the hunk of a patch has its context on both sides."""

    path: str
    before: str
    after: str


class Intent(Struct, frozen=True):
    """What a call asks for."""

    verb: Verb
    target: str = ""
    """The file, command, pattern, address, task or question."""
    paths: tuple[str, ...] = ()
    """The files that it reads or changes, or the place that it searches."""
    changes: tuple[FileChange, ...] = ()
    server: str = ""
    """The MCP server that offers the tool."""
    awaits: str = ""
    """The handle of a running command that it asks after."""


class Action(Struct, frozen=True):
    """A call together with how it ended."""

    row: int
    call_id: str
    tool: str
    intent: Intent
    outcome: Outcome
    result: int | None
    """The row of its result."""
