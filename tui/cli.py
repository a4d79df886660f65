"""The `ctxtop` command."""

import gc
import os
import sys

import click

from ..engine.model.errors import CtxtopError
from .commands import app, control, lost, plugin, reading, sessions
from .commands.common import warn


class _AppByDefault(click.Group):
    """`ctxtop SESSION` is short for `ctxtop open SESSION`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*self.commands, "-h", "--help", "--version"):
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_AppByDefault,
    commands=[
        *app.COMMANDS,
        *sessions.COMMANDS,
        *reading.COMMANDS,
        *lost.COMMANDS,
        *control.COMMANDS,
        *plugin.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    subcommand_metavar="[SESSION] | COMMAND [ARGS]...",
)
@click.version_option(package_name="ctxtop")
def cli() -> None:
    """top for a coding agent's context window.

    SESSION is a log file, a session folder, an export zip, or an id or its prefix. A command that only
    reads takes the newest session of the current folder if none is named.

    Exit status: 0 done, 1 nothing found or refused, 2 wrong usage or unreadable input.
    """


def main() -> None:
    gc.set_threshold(200_000, 20, 50)  # start-up makes many objects and no garbage
    try:
        try:
            cli(prog_name="ctxtop")
        finally:
            sys.stdout.flush()
    except CtxtopError as error:
        warn(str(error))
        sys.exit(error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
