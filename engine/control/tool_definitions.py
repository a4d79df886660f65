"""The tools that the model is given: their names, descriptions and parameters."""

from ..model.config import Config
from ..model.message import Json


def _tool(name: str, description: str, required: tuple[str, ...] = (), /, **properties: Json) -> Json:
    parameters: Json = {"type": "object", "properties": properties}
    return {
        "name": name,
        "description": description,
        "parameters": parameters | ({"required": required} if required else {}),
    }


def _of(kind: str, description: str) -> Json:
    return {"type": kind, "description": description}


def definitions(config: Config, automatic: bool, guided: bool = False) -> list[Json]:
    """A `guided` model can keep notes; with `automatic` resets it can also ask for one."""
    paged = {
        "cursor": _of("string", "From the previous page."),
        "sessionId": _of("string", "An ancestor session. Default: this one."),
    }
    scoped = {"anchor": _of("string", "What one reset hid, such as T2."), "window": _of("integer", "A window number.")}
    tools = [
        _tool("context_anchors", "List the resets of your context so far, and the seqs that each one hid.", **paged),
        _tool(
            "context_read",
            "Read earlier messages word for word, also those that have left your context.",
            seqs={"type": "array", "items": {"type": "integer"}},
            compactionId=_of("string", "The id of a reset."),
            **scoped,
            **paged,
        ),
        _tool(
            "context_history",
            "Search the whole session log, or list its events in brief. Without arguments: the newest events.",
            query=_of("string", "Literal text to find. Lower case matches any case."),
            regex=_of("boolean", "The query is a regular expression."),
            **{"from": _of("integer", "First seq."), "to": _of("integer", "Last seq.")},
            raw=_of("boolean", "List the stored JSON."),
            **scoped,
            **paged,
        ),
    ]
    if not automatic and not guided:
        return tools
    notebook = f"Your notebook, which survives every context reset; {config.max_notebook_bytes} bytes at most."
    text = _of("string", "Replaces all of it. Omit to read; empty to clear.")
    tools.append(_tool("context_notes", notebook, text=text))
    if automatic:
        about = "Compact older history before your next step, keeping the recent messages."
        tools.append(_tool("context_compact", about, reason=_of("string", "Why now.")))
    if config.notes_tool_enabled:
        about = f"Add one short note that survives every context reset. The latest {config.max_notes} are kept."
        tools.append(_tool(config.notes_tool_name, about, ("note",), note={"type": "string"}))
    if automatic and config.tool_enabled:
        about = (
            "Start a fresh context window before your next step. The task and your notes carry over; save notes first."
        )
        tools.append(_tool(config.tool_name, about))
    return tools
