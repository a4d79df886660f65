"""The `ctxtop` command."""

import gc
import sys
from typing import TYPE_CHECKING

import click

from ..engine.model.errors import BadInput, CtxtopError
from .commands import app, breakdown, control, cost, listing, lost, plugin, reading, search, sessions, shell, watch
from .commands.common import discard_output, warn

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class _AppByDefault(click.Group):
    """`ctxtop SESSION` is short for `ctxtop open SESSION`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args[0] in (*self.commands, "-h", "--help", "--version") if args else ctx.resilient_parsing
        if not named:
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        return super().shell_complete(ctx, incomplete) or shell.sessions_like(incomplete)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_AppByDefault,
    commands=[
        *app.COMMANDS,
        *listing.COMMANDS,
        *sessions.COMMANDS,
        *breakdown.COMMANDS,
        *cost.COMMANDS,
        *watch.COMMANDS,
        *reading.COMMANDS,
        *search.COMMANDS,
        *lost.COMMANDS,
        *control.COMMANDS,
        *plugin.COMMANDS,
        *shell.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    subcommand_metavar="[SESSION] | COMMAND [ARGS]...",
)
@click.version_option(package_name="ctxtop")
def cli() -> None:
    """top for a coding agent's context window.

    SESSION is a log file, a session folder, an export zip, or an id or its prefix. A command that only
    reads takes the newest session of the current folder, or of its project, if none is named.

    Exit status: 0 done, 1 nothing found or refused, 2 wrong usage or unreadable input.
    """


shell.complete_sessions(cli)


def main() -> None:
    gc.set_threshold(200_000, 20, 50)  # start-up makes many objects and no garbage
    try:
        if not sys.stdout:
            raise BadInput("cannot write the output: it is closed")
        cli(prog_name="ctxtop")
    except CtxtopError as error:
        warn(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        discard_output()
        warn(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        sys.exit(BadInput.exit_status)
