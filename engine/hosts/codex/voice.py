"""Whose words an item is, and an order's words without Codex's wrapping.

Codex sends much as the user that no one typed. Current versions label each part; older ones leave only the wrapper.
"""

import json
import re

from ...model.message import Block, Json, Message, Order, as_object, as_objects, as_text
from ...model.table import Kind

APPROVAL = "Implement the plan."
"""What Codex sends when the user accepts a proposed plan."""

_INJECTED_TAGS = (
    "codex_internal_context",
    "environment_context",
    "goal_context",
    "hook_prompt",
    "recommended_plugins",
    "skill>",
    "subagent_notification",
    "turn_aborted",
    "user_action",
    "user_instructions",
    "user_shell_command",
)
_INJECTED = (
    *(f"<{tag}" for tag in _INJECTED_TAGS),
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec processes",
)
_DELEGATED = ("<codex_delegation>", "<heartbeat>")
_SUMMARY_OPENING = "Another language model started to solve this problem"
_REQUEST_HEADING = "## My request for Codex:"
_ENVELOPE = re.compile(r"\AMessage Type: \w+\nTask name: .*\nSender: .*\nPayload:\n+")


def labels_of(item: Json) -> list[str]:
    return as_object(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds") or []


def message_kind(role: object, labels: list[str], text: str) -> int:
    if role == "assistant":
        return Kind.ASSISTANT
    if "model.base_instructions" in labels:
        return Kind.SYSTEM
    if any(label.startswith("token_budget.") for label in labels):
        return Kind.NOTICE
    if role != "user":
        return Kind.CONTEXT
    typed = any(label.startswith("user.") for label in labels)
    if "compaction.summary" in labels or (not typed and text.startswith(_SUMMARY_OPENING)):
        return Kind.SUMMARY
    if text.startswith(_DELEGATED):
        return Kind.DELEGATOR
    return Kind.USER if typed or not (labels or text.lstrip().startswith(_INJECTED)) else Kind.CONTEXT


def agent_message_kind(item: Json, text: str) -> int:
    """Agents are named by paths. What comes from above, or as a task, is an order; a report is not."""
    from_above = as_text(item.get("recipient")).startswith(f"{item.get('author')}/")
    return Kind.DELEGATOR if from_above or text.startswith("Message Type: NEW_TASK") else Kind.CONTEXT


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def proposed_plan(text: str) -> str:
    return _inside("proposed_plan", text)


def objective_in(text: str) -> str:
    """Older versions give the model its goal inside their own prompt to carry on."""
    if not text.startswith(("<codex_internal_context", "<goal_context")):
        return ""
    return _inside("objective", text) or _inside("untrusted_objective", text)


def answers_in(output: str) -> dict[str, str]:
    """Question id -> what the user chose or wrote, from the result of `request_user_input`."""
    try:
        given = {key: "; ".join(value["answers"]) for key, value in json.loads(output)["answers"].items()}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {}
    return {key: answer for key, answer in given.items() if answer}


def _answer(output: str, call: Block | None) -> Order:
    questions = as_objects(call.arguments.get("questions")) if call else []
    asked = {as_text(each.get("id")): as_text(each.get("question")) for each in questions}
    return Order("answer", "\n".join(f"{asked.get(key, key)} → {said}" for key, said in answers_in(output).items()))


def _without_editor_context(text: str) -> str:
    """An editor puts its open files and selection first, under headings."""
    if text.lstrip().startswith("# ") and _REQUEST_HEADING in text:
        return text.rpartition(_REQUEST_HEADING)[2].strip()
    return text


def order(message: Message, call: Block | None) -> Order:
    text = message.text
    if message.answers:
        return _answer(text, call)
    if objective := text if message.event == "function_call_output" else objective_in(text):
        return Order("command", f"/goal {objective}")
    if message.event == "agent_message":
        return Order("message", _ENVELOPE.sub("", text))
    if plan := message.values.get("plan"):
        return Order("plan", plan[0])
    if text.startswith("<skill>"):
        return Order("skill", _inside("skill", text) or text)
    if text.startswith("<send_user_message_question_reply>"):
        return Order("answer", _inside("send_user_message_question_reply", text) or text)
    if text.startswith(_DELEGATED):
        return Order("message", _inside("input", text) or _inside("instructions", text) or text)
    return Order("message", "\n".join(_without_editor_context(block.text) for block in message.blocks))
