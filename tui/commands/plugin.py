"""`install`, `uninstall` and `doctor`."""

import sys
from typing import TYPE_CHECKING

import click

from .common import STRATEGIES, json_option, say, say_json

if TYPE_CHECKING:
    from ...engine.control.host import Installer
    from ...engine.model.memory import StrategyName

_TYPES_SHOWN = 12


def _installer() -> "Installer":
    from ...engine.catalog.registry import FIRST_HOST

    installer = FIRST_HOST.installer()
    assert installer
    return installer


@click.command()
@click.option("--strategy", type=click.Choice(STRATEGIES), help="Also set the strategy in the config.")
@json_option
def install(strategy: "StrategyName | None", as_json: bool) -> None:
    """Add the plugin to DSH."""
    from ...engine.control.config_file import ConfigFile
    from ...engine.model.errors import BadInput
    from ...engine.reading.log import naming
    from ...engine.strategies.choice import choose

    config_file = ConfigFile()
    config_file.current()
    if config_file.error:
        raise BadInput(config_file.error)
    (plugin := _installer()).install(config_file.path)
    if strategy:
        with naming(config_file.path):
            config_file.set("strategy", strategy)
    chosen, automatic = choose(config_file.current())
    if as_json:
        say_json({"installed": True, "home": str(plugin.home), "strategy": chosen.name, "automatic": automatic})
        return
    resets = f"Windows now reset by the {chosen.name} strategy." if automatic else "Automatic compaction is unchanged."
    say(f"Installed in {plugin.home}. {resets}\n{plugin.takes_effect}")


@click.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Remove the plugin from DSH."""

    removed = (plugin := _installer()).uninstall()
    if as_json:
        say_json({"removed": removed, "home": str(plugin.home)})
    else:
        say(
            f"Removed from {plugin.home}.\n{plugin.takes_effect}"
            if removed
            else f"It was not installed in {plugin.home}."
        )


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the plugin, its Python, the config, and whether recent logs hold rows that ctxtop does not know."""
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.registry import HOSTS
    from ...engine.control.config_check import examine
    from ...engine.control.config_file import ConfigFile
    from ...engine.control.host import Finding

    config_file = ConfigFile()
    findings, catalog = [*examine(config_file), *_installer().examine(config_file)], Catalog(config_file)
    unknown = catalog.unknown_rows()
    catalog.save()
    findings += (Finding("note", warning) for warning in catalog.warnings)
    for host, counts in unknown.items():
        types = ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(_TYPES_SHOWN))
        more = f" and {len(counts) - _TYPES_SHOWN} more" if len(counts) > _TYPES_SHOWN else ""
        about = f"Recent sessions of {HOSTS[host].reader.title} have rows that ctxtop can search but does not know"
        findings.append(Finding("note", f"{about}: {types}{more}."))
    healthy = all(finding.level != "problem" for finding in findings)
    if as_json:
        say_json({"ok": healthy, "findings": [finding._asdict() for finding in findings], "unknown_rows": unknown})
    else:
        say("\n".join(f"{finding.level:<8} {finding.message}" for finding in findings))
    sys.exit(0 if healthy else 1)


COMMANDS = [install, uninstall, doctor]
