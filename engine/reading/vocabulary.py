"""The usual way for a reader to say what its host's tools do: a table of their names and arguments."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from ..model.action import FileChange, Intent, Verb
from ..model.message import Block, Json, as_objects, as_text
from .reader import label_of


class Tool(NamedTuple):
    """A verb, and the names of the arguments that hold the rest of an intent."""

    verb: Verb
    target: str = ""
    before: str = ""
    after: str = ""
    place: str = ""
    """Where a search looks."""


def editing_tools(tools: Mapping[str, Tool]) -> frozenset[str]:
    return frozenset(name for name, tool in tools.items() if tool.verb in ("edit", "write"))


def server_of(tool: str) -> str:
    return tool.split("__")[1] if tool.startswith("mcp__") else ""


def tokens_by_server(definitions: list[Json]) -> dict[str, int]:
    """Our estimate of the tool definitions that each MCP server adds to a request."""
    sizes: dict[str, int] = {}
    for definition in definitions:
        if server := label_of(server_of(as_text(definition.get("name")))):
            sizes[server] = (
                sizes.get(server, 0) + len(json.dumps(definition, ensure_ascii=False, separators=(",", ":"))) // 4
            )
    return sizes


def intent_of(call: Block, tools: Mapping[str, Tool]) -> Intent:
    given, tool = call.arguments, tools.get(call.tool, Tool("other"))
    target = (
        as_text(given.get(tool.target))
        if tool.target
        else next((text for value in given.values() if (text := as_text(value))), "")
    )
    place = target if tool.verb in ("read", "edit", "write") else as_text(given.get(tool.place))
    edits = (as_objects(given.get("edits")) or [given]) if tool.after else []
    changes = (FileChange(target, as_text(edit.get(tool.before)), as_text(edit.get(tool.after))) for edit in edits)
    return Intent(tool.verb, target, (place,) if place else (), tuple(changes), server_of(call.tool))
