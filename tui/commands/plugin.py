"""`install`, `uninstall` and `doctor`."""

import sys
from typing import TYPE_CHECKING

import click

from .common import STRATEGIES, json_option, say, say_json

if TYPE_CHECKING:
    from ...engine.session import Strategy

_RESTART = "A running `dsh web` follows at once; `sdk` and `headless` need a restart."


@click.command()
@click.option("--strategy", type=click.Choice(STRATEGIES), help="Also set the strategy in the config.")
@json_option
def install(strategy: "Strategy | None", as_json: bool) -> None:
    """Add the plugin to DSH."""
    from ...engine.config import ConfigFile
    from ...engine.errors import BadInput
    from ...engine.hosts.dsh import install as plugin
    from ...engine.hosts.dsh.layout import home
    from ...engine.log import naming

    config_file = ConfigFile()
    config_file.current()
    if config_file.error:
        raise BadInput(config_file.error)
    plugin.install(home(), config_file.path)
    if strategy:
        with naming(config_file.path):
            config_file.choose(strategy)
    config = config_file.current()
    if as_json:
        say_json({"installed": True, "home": str(home()), "strategy": config.chosen, "automatic": config.active})
        return
    resets = (
        f"Windows now reset by the {config.chosen} strategy." if config.active else "Automatic compaction is unchanged."
    )
    say(f"Installed in {home()}. {resets}\n{_RESTART}")


@click.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Remove the plugin from DSH."""
    from ...engine.hosts.dsh import install as plugin
    from ...engine.hosts.dsh.layout import home

    removed = plugin.uninstall(home())
    if as_json:
        say_json({"removed": removed, "home": str(home())})
    else:
        say(f"Removed from {home()}.\n{_RESTART}" if removed else f"It was not installed in {home()}.")


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the plugin, its Python and the config."""
    from ...engine.config import ConfigFile
    from ...engine.hosts.dsh.install import examine
    from ...engine.hosts.dsh.layout import home

    findings = examine(home(), ConfigFile())
    healthy = all(finding.level != "problem" for finding in findings)
    if as_json:
        say_json({"ok": healthy, "findings": [finding._asdict() for finding in findings]})
    else:
        say("\n".join(f"{finding.level:<8} {finding.message}" for finding in findings))
    sys.exit(0 if healthy else 1)


COMMANDS = [install, uninstall, doctor]
