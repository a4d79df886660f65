"""`help`, `completion`, and completing a session's id."""

import re
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import BadInput
from ...engine.model.text import inert, one_line
from .common import all_commands, say

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_PLAIN_ID = re.compile(r"\w[\w.-]*")
"""Any other would mean something to the shell."""


def sessions_like(incomplete: str) -> "list[CompletionItem]":
    """The ids that begin so, live ones first; else the shell is to offer files."""
    from click.shell_completion import CompletionItem

    from ...engine.catalog.listing import Catalog
    from ...engine.control.config_file import ConfigFile

    found = [
        CompletionItem(header.id, help=inert(one_line(f"{header.host} {summary.title or header.cwd}", 60)))
        for summary in Catalog(ConfigFile()).find()
        if (header := summary.header).id.startswith(incomplete) and _PLAIN_ID.fullmatch(header.id)
    ]
    return found or [CompletionItem(incomplete, type="file")]


def _commands_like(context: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
    return [name for name in all_commands(context).list_commands(context) if name.startswith(incomplete)]


@click.command("help")
@click.argument("command", required=False, shell_complete=_commands_like)
@click.pass_context
def show_help(context: click.Context, command: str | None) -> None:
    """Show the commands, or how to use one."""
    root = context.find_root()
    if command is None:
        return say(root.get_help())
    if (found := all_commands(context).get_command(root, command)) is None:
        raise BadInput(f"no command {command!r}; `ctxtop help` lists them")
    say(click.Context(found, root, command).get_help())


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and session ids.

    \b
    bash, zsh   eval "$(ctxtop completion bash)"    (or zsh, after compinit)
    fish        ctxtop completion fish | source
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    writer = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    say(writer(context.find_root().command, {}, "ctxtop", "_CTXTOP_COMPLETE").source())


COMMANDS = [show_help, completion]
