"""Whose words a row of Claude Code holds. Nearly everything that is not the model's is logged with the role `user`."""

import re
from typing import Literal, NamedTuple

from ...model.message import Block, Json, Order, as_object, as_objects, as_text
from ...model.table import Kind
from .blocks import content_blocks, results_in

_WRAPPERS = re.compile(r"\s*<(system-reminder|ide_opened_file|ide_selection)>.*?</\1>", re.DOTALL)
_INJECTED = re.compile(
    r"<(local-command-\w+|bash-stdout|bash-stderr|task-notification|bash-notification|agent-notification|tick"
    r"|system-reminder|teammate-message|cross-session-message|channel|user-prompt-submit-hook|command-message)[ >]"
    r"|Caveat: The messages below were generated|Tool loaded\.$"
)
INTERRUPTION = "[Request interrupted by user"
_COMMAND = re.compile(r"<command-name>(/.*?)</command-name>", re.DOTALL)
_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)
_LOCAL = ("<command-name>", "<local-command-std")
_DIRECTING = ("/compact", "/goal", "/plan")
"""Commands that Claude Code runs itself, but whose arguments are addressed to a model."""
_REFUSALS = ("The user doesn't want to proceed with this tool use", "Permission for this tool use was denied")
_FEEDBACK = re.compile(r"[Tt]he user said:\n")
_CLARIFY = "The user wants to clarify these questions"
_GIVEN_ANSWER = re.compile(r'^- "(.*)"\n  Answer: (.*)$', re.MULTILINE)
_ANSWERED = ("User has answered your question", "Your questions have been answered", "The user answered")
_APPROVED = "User has approved your plan"
_FROM_USER = (*_ANSWERED, _APPROVED, *_REFUSALS)

Sign = Literal["", "prompt", "command", "local", "output", "interruption", "meta", "hook"]


class Speech(NamedTuple):
    """What a message with the role `user` really is."""

    kind: int
    sign: Sign = ""
    order: Order | None = None
    command: str = ""


def _own_text(blocks: list[Block]) -> str:
    """Without the notes that an editor or the host puts before what was typed."""
    parts: list[str] = []
    for block in blocks:
        at = 0
        while wrapper := _WRAPPERS.match(block.text, at):
            at = wrapper.end()
        parts.append(block.text[at:].strip())
    return "\n".join(filter(None, parts))


def _command(text: str, name: str) -> Speech:
    arguments = found[1].strip() if (found := _ARGUMENTS.search(text)) else ""
    order = Order("command", f"{name} {arguments}".strip())
    # A command that expands to a prompt is logged with its message first, and a local one with its name first.
    if text.startswith("<command-message>"):
        return Speech(Kind.USER, "command", order, name)
    if arguments and name in _DIRECTING:
        return Speech(Kind.USER, "local", order, name)
    return Speech(Kind.CONTEXT, "local", None, name)


def speech(blocks: list[Block], origin: object = None, meta: bool = False) -> Speech:
    sender, text = as_object(origin), _own_text(blocks)
    if sender.get("kind") == "coordinator" or sender.get("subkind") == "scheduled-trigger":
        return Speech(Kind.DELEGATOR, "prompt", Order("message", text))
    if meta:
        return Speech(Kind.CONTEXT, "meta")
    if sender.get("kind") == "plugin" and text.startswith(_LOCAL):  # a mod ran a command, which starts no turn
        name = _COMMAND.match(text)
        return Speech(Kind.CONTEXT, "local", None, name[1]) if name else Speech(Kind.CONTEXT, "output")
    if sender.get("kind") not in (None, "human"):
        return Speech(Kind.CONTEXT, "prompt")
    if text.startswith("<command-") and (name := _COMMAND.search(text)):
        return _command(text, name[1])
    if text.startswith("<bash-input>"):
        return Speech(Kind.USER, "local")
    if text.startswith(INTERRUPTION):
        return Speech(Kind.CONTEXT, "interruption")
    if not text or (not sender and _INJECTED.match(text)):
        return Speech(Kind.CONTEXT, "output" if text.startswith("<local-command-std") else "")
    return Speech(Kind.USER, "prompt", Order("message", text))


def queued_speech(attachment: Json) -> Speech:
    """Of a message that arrived during a turn."""
    if attachment.get("commandMode", "prompt") != "prompt":
        return Speech(Kind.CONTEXT)
    blocks = list(content_blocks(attachment.get("prompt")))
    return speech(blocks, attachment.get("origin"), bool(attachment.get("isMeta")))


def _pairs(pairs: list[tuple[str, str]]) -> Order | None:
    return Order("answer", "\n".join(f"{question} → {answer}" for question, answer in pairs)) if pairs else None


def _answers(text: str, details: Json) -> Order | None:
    notes = as_object(details.get("annotations"))
    pairs = [
        (question, " ".join(filter(None, [as_text(answer), as_text(as_object(notes.get(question)).get("notes"))])))
        for question, answer in as_object(details.get("answers")).items()
    ]
    return _pairs(pairs) or Order("answer", text.partition(": ")[2] or text)


def reply_in_result(content: object, blocks: list[Block], details: object = None) -> tuple[Order, str] | None:
    """The user's words in a tool result, and the tool that alone can give them: any output could look like these."""
    text = blocks[0].text if blocks else ""
    if not text.startswith(_FROM_USER) and len(as_objects(content)) == 1:
        return None  # as for nearly every result
    if text.startswith(_ANSWERED) and (answers := _answers(text, as_object(details))):
        return answers, "AskUserQuestion"
    if text.startswith(_APPROVED):
        plan = as_text(as_object(details).get("plan")) or text.partition("## Approved Plan")[2].partition("\n")[2]
        return Order("plan", plan.strip() or text), "ExitPlanMode"
    refused = text.startswith(_REFUSALS) and any(result.get("is_error") for result in results_in(content))
    if refused and (feedback := _FEEDBACK.search(text)):
        said = text[feedback.end() :].partition("\n\n<system-reminder>")[0].strip()
        order = _pairs(_GIVEN_ANSWER.findall(said)) if said.startswith(_CLARIFY) else Order("message", said)
        return (order, "") if order else None
    # What the user adds on allowing a call lies beside its result.
    beside = [block for block in as_objects(content) if block.get("type") == "text"]
    order = speech(list(content_blocks(beside))).order if beside else None
    return (order, "") if order else None
