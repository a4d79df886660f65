"""Which rows of pi and omp are the user's, and their words without the host's wrapping."""

import re
from collections.abc import Iterator

from ...model.message import Json, Message, Order, all_text, as_object, as_objects, as_text

_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n(.*?)\n</skill>(?:\n\n(.+))?', re.DOTALL)
_ATTACHED_FILE = re.compile(r'<file name="([^"\n]+)">.*?</file>\n', re.DOTALL)
_USERS_CUSTOM_TYPES = ("skill-prompt", "collab-prompt")
_PLAN_APPROVED = "Plan approved.\n"
_PLAN = re.compile(r"^<plan\b[^>\n]*>\n(.*)\n</plan>$", re.DOTALL | re.MULTILINE)


def _answers(result: Json) -> Iterator[str]:
    """Each question of omp's `ask` with its answer. One that a timer chose is not the user's."""
    details = as_object(result.get("details"))
    for each in as_objects(details.get("results")) or [details]:
        chosen = all_text([each.get(key) for key in ("selectedOptions", "customInput", "note")])[0].text
        if chosen and not each.get("timedOut"):
            yield f"Q: {as_text(each.get('question'))}\nA: {chosen}"


def is_answer(result: Json) -> bool:
    return result.get("toolName") == "ask" and not result.get("isError") and any(_answers(result))


def _is_plan(body: Json) -> bool:
    if body.get("role") != "developer":
        return False
    content = body.get("content")
    opening = content if isinstance(content, str) else next(iter(as_objects(content)), Json()).get("text")
    return as_text(opening).startswith(_PLAN_APPROVED)


def is_users(body: Json) -> bool:
    """Of a message or a `custom_message` row. omp attributes some notices of its own to the user too."""
    if body.get("role") == "user":
        return body.get("attribution") != "agent" and not body.get("synthetic")
    return _is_plan(body) or (body.get("attribution") == "user" and body.get("customType") in _USERS_CUSTOM_TYPES)


def values_of(body: Json) -> dict[str, list[str]]:
    """What `order` needs of a row besides its text."""
    if is_answer(body):
        return {"answer": list(_answers(body))}
    if body.get("customType") == "skill-prompt":
        details = as_object(body.get("details"))
        return {"skill": [as_text(details.get("name")), as_text(details.get("args"))]}
    return {}


def _skill(name: str, arguments: str, instructions: str) -> Order:
    """One row holds both what was typed and what it expands to. With arguments, it is a request of its own."""
    typed = f"/skill:{name} {arguments}".strip()
    return Order("command" if arguments else "skill", f"{typed}\n\n{instructions}")


def _naming_files(text: str) -> str:
    """`@file` on the command line puts the whole file before the prompt."""
    names: list[str] = []
    at = 0
    while found := _ATTACHED_FILE.match(text, at):
        names.append(f"[file {found[1]}]")
        at = found.end()
    return "\n".join(filter(None, [text[at:], *names]))


def order(message: Message) -> Order:
    if answers := message.values.get("answer"):
        return Order("answer", "\n".join(answers))
    text = message.text
    if skill := message.values.get("skill"):
        return _skill(skill[0], skill[1], text)
    if found := _SKILL.fullmatch(text):
        return _skill(found[1], found[3] or "", found[2])
    if message.event == "developer":
        return Order("plan", found[1] if (found := _PLAN.search(text)) else text)
    return Order("message", _naming_files(text))
