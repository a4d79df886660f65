"""`breakdown`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import NotFound
from ...engine.model.text import plural, short
from .common import WholeNumber, follow, json_option, mention_problems, say, say_json

if TYPE_CHECKING:
    from ...engine.model.message import Json
    from ...engine.model.session import Session
    from ...engine.recall.breakdown import Group, Grouping

_SHOWN = (25, 5)
"""Lines of the top level, and of each group below it."""
_NAME_WIDTH = 44


def _json(session: "Session", group: "Group", depth: int) -> "Json":
    return {
        "name": group.name,
        "tokens": group.tokens,
        "count": group.count,
        "seqs": list(dict.fromkeys(session.seqs(group.rows))),
        "note": group.note or None,
        "repeated": group.repeated,
        "outdated": group.outdated,
    } | ({"rows": [_json(session, child, depth - 1) for child in group.children]} if depth > 1 else {})


def _rows(groups: "list[Group]", depth: int, level: int, everything: bool) -> Iterator[tuple[int, str, str]]:
    shown = groups if everything else groups[: _SHOWN[bool(level)]]
    for group in shown:
        name, room = group.name, _NAME_WIDTH - 2 * level
        name = name if everything or len(name) <= room else f"{name[: room // 3]}…{name[room // 3 + 1 - room :]}"
        yield group.tokens, "  " * level + name, group.note
        if level + 1 < depth:
            yield from _rows(group.children, depth, level + 1, everything)
    if rest := groups[len(shown) :]:
        yield sum(group.tokens for group in rest), "  " * level + f"{len(rest):,} more", "--all shows them"


def _lines(groups: "list[Group]", depth: int, everything: bool) -> Iterator[str]:
    total, rows = sum(group.tokens for group in groups), list(_rows(groups, depth, 0, everything))
    width = min(_NAME_WIDTH, max((len(name) for _, name, _ in rows), default=0))
    for tokens, name, note in rows:
        yield f"{short(tokens):>6} {tokens / max(1, total):>4.0%}  {name:<{width}}  {note}".rstrip()
    outdated, repeated = sum(group.outdated for group in groups), sum(group.repeated for group in groups)
    if outdated:
        yield f"{short(outdated)} is in outdated reads: the file has been changed since."
    if repeated:
        yield f"{short(repeated)} is in repeated reads: the same read comes again later."


@click.command()
@click.argument("session", required=False)
@click.option(
    "--by", type=click.Choice(["role", "tool", "server", "file", "command"]), default="tool", show_default=True
)
@click.option("--at", type=WholeNumber(0), metavar="SEQ", help="As it was just after this event.")
@click.option("--depth", type=WholeNumber(1), default=1, metavar="N", help="Open the groups this many levels deep.")
@click.option("--all", "everything", is_flag=True, help="Show every line, and every name whole.")
@json_option
def breakdown(session: str | None, by: "Grouping", at: int | None, depth: int, everything: bool, as_json: bool) -> None:
    """Show what fills the window, largest first."""
    from ...engine.recall.breakdown import breakdown as groups_of

    opened = follow(session)
    mention_problems(opened)
    state = opened.log.session
    if at is not None and at >= state.events:
        raise NotFound(f"seq {at} is past the end; the log has seqs 0 to {state.events - 1}")
    row = None if at is None else state.row_at(at)
    groups, tally = groups_of(opened.sizes, by, row), opened.sizes.tally(row)
    waiting = sum(tally.waiting.values())
    if as_json:
        rows = [_json(state, group, depth) for group in groups]
        say_json({"used": tally.used, "by": by, "at": at, "rows": rows, "uncounted": waiting})
        return
    used = "No usage is reported yet; estimated" if tally.used is None else f"{tally.used:,} tokens in the window,"
    say("\n".join([f"{used} by {by}", *_lines(groups, depth, everything)]))
    if waiting:
        say(f"≈{short(waiting)} more, in {plural(len(tally.waiting), 'message')}, will go with the next request.")


COMMANDS = [breakdown]
