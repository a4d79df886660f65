"""The content of Claude Code's messages and attachments, as blocks."""

from collections.abc import Iterator

from ...model.message import Block, Json, all_text, as_object, as_objects, as_text, call_block, media_block, text_block
from .layout import MOD

_SENT = frozenset(
    """agent_listing_delta agent_mention async_hook_response auto_mode auto_mode_exit compact_file_reference date
    date_change deferred_tools_delta diagnostics directory edited_text_file environment file hook_additional_context
    hook_blocking_error instructions invoked_skills mcp_instructions_delta mcp_resource model nested_memory
    opened_file_in_ide output_style plan_file_reference plan_mode plan_mode_exit plan_mode_reentry queued_command
    relevant_memories selected_lines_in_ide skill_listing task_reminder task_status todo_reminder
    total_tokens_reminder""".split()  # noqa: SIM905
)
"""Attachments that the model is given, in versions that do not log them as `rendered`."""
UNSENT_ATTACHMENTS = frozenset(
    """already_read_file command_permissions deferred_tools_record hook_cancelled hook_non_blocking_error
    hook_permission_decision hook_success hook_system_message max_turns_reached plugin_note prompt_snapshot
    remote_session_change session_context structured_output""".split()  # noqa: SIM905
)
"""Without `rendered`, these are bookkeeping."""
_PLAIN_HOOKS = ("SessionStart", "UserPromptSubmit")


def _media(kind: str, name: str) -> Block:
    return Block("media", f"[{kind} {name}]") if name else media_block(kind)


def content_blocks(content: object, unknown: list[str] | None = None) -> Iterator[Block]:
    """`unknown` collects the types of block that are not known. Their text is kept all the same."""
    if isinstance(content, str):
        yield Block("text", content)
        return
    for block in as_objects(content):
        match block.get("type"):
            case "text":
                yield Block("text", as_text(block.get("text")))
            case "thinking":
                yield Block("reasoning", as_text(block.get("thinking")))
            case "tool_use" | "server_tool_use" | "mcp_tool_use":
                yield call_block(block.get("name"), block.get("id"), block.get("input"))
            case "tool_result" | "mcp_tool_result":
                yield from content_blocks(block.get("content"), unknown)
            case "image" | "document" as kind:
                yield _media(kind, as_text(block.get("title") or as_object(block.get("source")).get("url")))
            case "redacted_thinking":
                yield Block("placeholder", "[redacted_thinking]")
            case other:
                kind = as_text(other)
                if unknown is not None and kind != "tool_reference" and not kind.endswith("_tool_result"):
                    unknown.append(kind)
                yield from all_text(block)


def results_in(content: object) -> list[Json]:
    return [block for block in as_objects(content) if block.get("type") == "tool_result"]


def _file(attachment: Json) -> list[Block]:
    content, name = as_object(attachment.get("content")), as_text(attachment.get("filename"))
    kind, file = as_text(content.get("type")), as_object(content.get("file"))
    if "base64" in file:
        return [_media(kind or "file", name)]
    return [text_block(f"{name}\n{file['content']}")] if kind == "text" and "content" in file else all_text(attachment)


def own_note(attachment: Json) -> str:
    """The text of a note from ctxtop's mod. Claude Code itself says which plugin a note is from."""
    if attachment.get("plugin") != MOD:
        return ""
    return "".join(block.text for block in all_text(attachment.get("content") or attachment.get("heldContent")))


def attachment_blocks(attachment: Json, rendered: object) -> list[Block]:
    """What the model is given for an attachment; nothing if it is bookkeeping or not known."""
    if blocks := [block for part in as_objects(rendered) for block in content_blocks(part.get("content"))]:
        return blocks
    match kind := as_text(attachment.get("type")):
        case "file":
            return _file(attachment)
        case "plugin_note" if own_note(attachment):  # it waits for the next request
            return [text_block(own_note(attachment))]
        case "queued_command":
            return list(content_blocks(attachment.get("prompt")))
        case "hook_success" if attachment.get("content") and attachment.get("hookEvent") in _PLAIN_HOOKS:
            return all_text(attachment["content"])
        case _:
            return all_text({**attachment, "type": ""}) if kind in _SENT else []
