"""The `ctxtop` command."""

import gc
import sys
from importlib import import_module
from typing import TYPE_CHECKING

import click

from ..engine.model.errors import BadInput, CtxtopError
from .commands.common import discard_output, warn

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_MODULES = {
    "app": ("open", "demo"),
    "listing": ("list",),
    "sessions": ("status", "anchors"),
    "breakdown": ("breakdown",),
    "cost": ("cost",),
    "watch": ("watch",),
    "reading": ("read",),
    "search": ("search",),
    "lost": ("lost",),
    "control": ("compact", "handoff", "restore", "drop", "note", "pin", "unpin", "strategy"),
    "plugin": ("install", "uninstall", "doctor"),
    "shell": ("help", "completion"),
}
"""The commands in each module of `commands`, in the order of the help."""
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}


def _sessions_like(incomplete: str) -> "list[CompletionItem]":
    from .commands.shell import sessions_like

    return sessions_like(incomplete)


class _Session(click.types.StringParamType):
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> "list[CompletionItem]":
        return _sessions_like(incomplete)


class _Commands(click.Group):
    """Loads only the command that is asked for. `ctxtop SESSION` is short for `ctxtop open SESSION`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args[0] in (*_MODULE_OF, "-h", "--help", "--version") if args else ctx.resilient_parsing
        if not named:
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        return super().shell_complete(ctx, incomplete) or _sessions_like(incomplete)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULE_OF and cmd_name not in self.commands:
            for command in import_module(f".commands.{_MODULE_OF[cmd_name]}", __package__).COMMANDS:
                self.add_command(command)
                for parameter in command.params:
                    if parameter.name == "session":
                        parameter.type = _Session()
        return self.commands.get(cmd_name)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    subcommand_metavar="[SESSION] | COMMAND [ARGS]...",
)
@click.version_option(package_name="ctxtop")
def cli() -> None:
    """top for a coding agent's context window.

    SESSION is a log file, a session folder, an export zip, or an id or its prefix. A command that only
    reads takes the newest session of the current folder, or of its project, if none is named.

    Exit status: 0 done, 1 nothing found or refused, 2 wrong usage, unreadable input or unwritable output.
    """


def main() -> None:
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
    finally:
        gc.freeze()  # or Python would take every module apart on its way out
