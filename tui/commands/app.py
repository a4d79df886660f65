"""The commands that start the app."""

import os
import sys
from pathlib import Path

import click

from ...engine.model.errors import BadInput, NotFound, Refused
from .common import all_commands, no_sessions, window_option


def _prepare_terminal() -> None:
    os.environ.setdefault("TEXTUAL_FPS", "240")  # it paints only on a change; this is how long a change may wait
    if not sys.stdout.isatty():
        raise BadInput("the app needs a terminal; in a script, use `ctxtop status` or `ctxtop list`")


@click.command("open")
@click.argument("session", required=False)
@window_option
@click.pass_context
def open_app(context: click.Context, session: str | None, window: int | None) -> None:
    """Open the app; `ctxtop [SESSION]` does the same."""
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.naming import resolve
    from ...engine.catalog.registry import READERS
    from ...engine.control.config_file import ConfigFile
    from ...engine.reading.log import Log

    config_file = ConfigFile()
    try:
        log = None if session is None else Log(resolve(session, config_file), READERS)
    except NotFound:
        from difflib import get_close_matches

        close = get_close_matches(session or "", all_commands(context).list_commands(context), 2, 0.75)
        if close:
            meant = " or ".join(f"`ctxtop {name}`" for name in close)
            raise BadInput(f"no command or session {session!r}; did you mean {meant}?") from None
        raise
    if log is None and not sys.stdout.isatty() and not Catalog(config_file).survey():
        raise no_sessions()
    _prepare_terminal()
    from ..app import run

    if run(config_file, log and log.path, window) == "demo":
        context.invoke(demo)


@click.command()
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Keep the log, in this new home folder.")
def demo(keep: Path | None = None) -> None:
    """Open the app on a scripted agent. Needs no agent, key or network."""
    from tempfile import TemporaryDirectory

    from ...engine.catalog.registry import demo_agent
    from ...engine.control.config_file import ConfigFile
    from ...engine.reading.log import naming
    from ..app import run
    from ..signals import ending_on_signals

    _prepare_terminal()
    if keep and keep.exists() and any(keep.iterdir()):
        raise Refused(f"{keep} is not empty; name a new folder")
    with (
        ending_on_signals(sys.exit),
        TemporaryDirectory(prefix="ctxtop-demo-", ignore_cleanup_errors=True) as temporary,
    ):
        home = (keep or Path(temporary)).absolute()
        with naming(home):
            agent = demo_agent(home)
        with agent:
            agent.start(pace=1.1)
            while run(ConfigFile(agent.config_path), agent.path, demo=agent.path) == "demo":
                pass  # the list's key for the demo leads back to it


COMMANDS = [open_app, demo]
