"""The words of an order, in each of the ways that one reaches a DSH agent."""

import json
import re
from contextlib import suppress

from ...model.message import Block, Json, Message, Order, as_object, as_objects, as_text
from .events import SKILL

ASKING = ("ask_user_question", "exit_plan_mode")
_ANSWERED, _APPROVED = '{"answers"', "Plan approved"
_FEEDBACK = re.compile(r"(?:Error: )?The user chose to keep planning; their feedback: ")
OPENINGS = (_ANSWERED, _APPROVED, "Error: The user chose to keep planning;", "The user chose to keep planning;")
_SCHEDULED = re.compile(r"(?m)^reminder_prompt_json: (\".*\")$")


def holds_order(result: str) -> bool:
    """Of the result of a tool that asks the user."""
    return result.startswith((_ANSWERED, _APPROVED)) or _FEEDBACK.match(result) is not None


def _answers(questions: object, reply: Json) -> str:
    asked = {as_text(each.get("id")): as_text(each.get("question")) for each in as_objects(questions)}

    def line(answer: Json) -> str:
        chosen = "; ".join(filter(None, map(as_text, [*(answer.get("selected") or ()), answer.get("custom")])))
        return f"Q: {asked.get(as_text(answer.get('id')), '')}\nA: {chosen or '(skipped)'}"

    return "\n".join(map(line, as_objects(reply.get("answers"))))


def order(message: Message, call: Block | None) -> Order:
    text, source = message.text, "".join(message.values.get("source", ()))
    if call and text.startswith(_APPROVED):
        return Order("plan", as_text(call.arguments.get("plan")))
    if call and (feedback := _FEEDBACK.match(text)):
        return Order("message", text[feedback.end() :])
    with suppress(ValueError, TypeError, RecursionError):
        if call or source == "user-question-reply":
            reply = as_object(json.loads(text))
            return Order("answer", _answers((call.arguments if call else reply).get("questions"), reply))
        if source == "schedule" and (scheduled := _SCHEDULED.search(text)):
            return Order("message", json.loads(scheduled[1]))
    return Order("skill" if source == SKILL else "message", text)
