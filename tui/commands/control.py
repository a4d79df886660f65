"""The commands that change a session."""

import re
import signal
import sys
import threading
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import Refused
from ...engine.model.text import one_line, plural, short
from .common import STRATEGIES, WholeNumber, follow, json_option, say, say_json, table, tell
from .lost import losses_json, losses_table

if TYPE_CHECKING:
    from ...engine.control.operator import Operator, Preview
    from ...engine.control.request import Request
    from ...engine.model.anchors import Anchor
    from ...engine.model.memory import StrategyName

_LOSSES_SHOWN = 10
_dry_run_option = click.option("--dry-run", is_flag=True, help="Preview it and change nothing.")
_yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
_needless_yes = click.option("-y", "--yes", is_flag=True, hidden=True, expose_value=False)


def _operator(session: str, will_show_counts: bool = False) -> "Operator":
    from ...engine.catalog.registry import operator_of
    from ...engine.meter.tokenizer import tokenizer

    opened = follow(session)
    if will_show_counts:
        tokenizer.load(wait=1)
    return operator_of(opened)


def _send(operator: "Operator", request: "Request") -> "Anchor | None":
    cancel = threading.Event()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda _number, _frame: cancel.set())

    def queued() -> None:
        delay = operator.channel.delay(request)
        tell(f"Queued{f': {delay}' if delay else ' until the agent reaches a safe point'}. Ctrl-C cancels.")

    return operator.send(request, queued, cancel)


def _describe(operator: "Operator", preview: "Preview") -> str:
    from ...engine.recall.loss import MATCHING

    parts = [preview.text, table(preview.facts)] if preview.editable else [table(preview.facts)]
    if preview.editable and (report := operator.losses(preview, preview.text)).losses:
        parts.insert(1, f"Would be lost. {MATCHING}\n{losses_table(operator.opened.log, report, _LOSSES_SHOWN)}")
    return "\n\n".join(parts)


def _preview_json(operator: "Operator", preview: "Preview") -> object:
    log = operator.opened.log
    return {
        "status": "preview",
        "session": log.header.id,
        "action": preview.request.label,
        "shadowed": preview.request.span or preview.request.record.drops,
        "before": preview.before,
        "after": preview.after,
        "calls_model": preview.calls_model,
        "text": preview.request.text or None,
        "lost": losses_json(log, operator.losses(preview, preview.text)) if preview.editable else None,
        "refusal": preview.refusal or None,
    }


def _confirmed(operator: "Operator", preview: "Preview", dry_run: bool, yes: bool, as_json: bool) -> bool:
    """False for a dry run."""
    if dry_run or (preview.refusal and not operator.can_replace):
        if as_json:
            say_json(_preview_json(operator, preview))
        else:
            say(_describe(operator, preview) if dry_run else preview.text)
    if preview.refusal:
        if dry_run and not operator.can_replace:
            tell(preview.refusal)
        else:
            raise Refused(preview.refusal)
    if not dry_run and not yes:
        tell(f"{_describe(operator, preview)}\n")
        click.echo(f"{preview.title}? [y/N] ", err=True, nl=False)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refused("cancelled; nothing was changed (--yes skips the question)")
    return not dry_run


def _reset(session: str, strategy: "StrategyName | None", note: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    from ...engine.meter.snapshot import anchor_json

    operator = _operator(session, dry_run or not yes)
    preview = operator.reset(strategy, note)
    if _confirmed(operator, preview, dry_run, yes, as_json) and (anchor := _send(operator, preview.request)):
        if as_json:
            say_json(anchor_json(operator.opened.log.session, anchor))
        else:
            tokens = f"{short(anchor.before)} → {short(anchor.after)} tokens"
            if anchor.after is None:
                tokens = "and the next reply will tell the new size"
            say(f"{anchor.label} is in the log: it hid {plural(len(anchor.shadowed), 'message')}, {tokens}.")


@click.command()
@click.argument("session")
@click.option("--strategy", type=click.Choice(STRATEGIES), help="By default, the session's own.")
@_dry_run_option
@_yes_option
@json_option
def compact(session: str, strategy: "StrategyName | None", dry_run: bool, yes: bool, as_json: bool) -> None:
    """Compact the window now, keeping a recent tail."""
    _reset(session, strategy, "", dry_run, yes, as_json)


@click.command()
@click.argument("session")
@click.option("--note", default="", help="A note for the next window and every later one.")
@_dry_run_option
@_yes_option
@json_option
def handoff(session: str, note: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Start a fresh window with no model call."""
    _reset(session, "handoff", note, dry_run, yes, as_json)


def _finish(operator: "Operator", request: "Request", done: str, as_json: bool) -> None:
    _send(operator, request)
    session = operator.opened.log.session
    seq, keys = session.table.seq[session.memory.receipts[request.id]], [memo.key for memo in request.record.memos]
    if as_json:
        say_json({"status": "ok", "session": session.header.id, "seq": seq, "key": keys[0] if keys else None})
    else:
        say(f"{done} {' '.join(keys)}".rstrip() + f" (seq {seq}).")
    if request.action == "store" and (delay := operator.channel.delay(request)):
        tell(f"It reaches the model {delay}.")


@click.command()
@click.argument("session")
@click.argument("seqs", nargs=-1, required=True, metavar="SEQ...")
@_dry_run_option
@_yes_option
@json_option
def restore(session: str, seqs: tuple[str, ...], dry_run: bool, yes: bool, as_json: bool) -> None:
    """Put hidden messages back in the window, word for word."""
    from ...engine.recall.select import select

    operator = _operator(session, True)
    preview = operator.restore([row for seq in seqs for row in select(operator.opened.log.session, seq)])
    if _confirmed(operator, preview, dry_run, yes, as_json):
        done = "It goes back in place at the agent's next step" if preview.request.record.undrops else "Brought back"
        _finish(operator, preview.request, done, as_json)


@click.command()
@click.argument("session")
@click.argument("seqs", nargs=-1, metavar="[SEQ]...")
@click.option("--older-than", type=WholeNumber(0), metavar="STEPS", help="Every result from before the last STEPS.")
@click.option("--cancel", is_flag=True, help="Withdraw the drops that still wait for a step.")
@_dry_run_option
@_yes_option
@json_option
def drop(
    session: str, seqs: tuple[str, ...], older_than: int | None, cancel: bool, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Shorten tool results to a pointer, at the agent's next step. `restore` undoes it."""
    from ...engine.control import drops
    from ...engine.recall.select import select

    if bool(seqs) + (older_than is not None) + cancel != 1:
        raise click.UsageError("Give seqs, or --older-than STEPS, or --cancel.")
    operator = _operator(session)
    state = operator.opened.log.session
    if cancel:
        if not (waiting := drops.queued(state)):
            raise Refused("no drop is waiting")
        labels = [label for request, label in waiting if dry_run or operator.channel.withdraw(request)]
        if not labels:
            raise Refused(drops.TOO_LATE)
        said = f"{'Would cancel' if dry_run else 'Cancelled'} the {' and the '.join(labels)}."
        return say_json({"status": "preview" if dry_run else "ok", "cancelled": labels}) if as_json else say(said)
    named = [row for seq in seqs for row in select(state, seq)]
    preview = operator.drop(named if older_than is None else drops.older_than(state, older_than))
    if _confirmed(operator, preview, dry_run, yes, as_json):
        count = plural(len(preview.request.record.drops), "result")
        _finish(operator, preview.request, f"The agent's next step drops {count}", as_json)


def _list_memory(operator: "Operator", as_json: bool) -> None:
    import msgspec

    from ...engine.recall import memory

    log = operator.opened.log
    memos = memory.stored(log, log.session.memory.current)
    if as_json:
        say_json(msgspec.to_builtins(memos))
    else:
        rows = [
            [memo.key, memo.author, f"#{memo.seq}" * (memo.seq is not None), one_line(memo.text, 100)] for memo in memos
        ]
        say(table(rows) if rows else "No notes or pins.")


@click.command()
@click.argument("session")
@click.argument("text", required=False)
@click.option("--remove", metavar="KEY", help="Remove a note.")
@_needless_yes
@json_option
def note(session: str, text: str | None, remove: str | None, as_json: bool) -> None:
    """Add a note that survives every reset. Without TEXT, list the notes and pins."""
    operator = _operator(session)
    if remove:
        _finish(operator, operator.forget(remove), "Removed", as_json)
    elif text is None:
        _list_memory(operator, as_json)
    else:
        _finish(operator, operator.note(text), "Saved", as_json)


@click.command()
@click.argument("session")
@click.argument("what", metavar="SEQ|TEXT")
@_needless_yes
@json_option
def pin(session: str, what: str, as_json: bool) -> None:
    """Keep a message or an instruction in sight across every reset."""
    if re.fullmatch(r"[TtWw]\d+|#?\d+(-|–|\.\.)\d+", what):
        raise click.UsageError(f"{what} names several messages. Give one seq, or the words to keep.")
    operator = _operator(session)
    request = operator.pin(what) if re.fullmatch(r"#?\d+(\.\d+)?", what) else operator.pin_text(what)
    _finish(operator, request, "Pinned as", as_json)


@click.command()
@click.argument("session")
@click.argument("what", metavar="SEQ|KEY")
@_needless_yes
@json_option
def unpin(session: str, what: str, as_json: bool) -> None:
    """Stop carrying a pin."""
    operator = _operator(session)
    _finish(operator, operator.forget(what), "Unpinned", as_json)


@click.command()
@click.argument("session")
@click.argument("name", type=click.Choice(STRATEGIES))
@json_option
def strategy(session: str, name: "StrategyName", as_json: bool) -> None:
    """Choose the strategy of one session."""
    operator = _operator(session)
    _finish(operator, operator.choose(name), f"The strategy is now {name}", as_json)


COMMANDS = [compact, handoff, restore, drop, note, pin, unpin, strategy]
