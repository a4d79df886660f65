"""`install`, `uninstall` and `doctor`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import click

from .common import STRATEGIES, json_option, say, say_json
from .fitting import short_host

if TYPE_CHECKING:
    from ...engine.control.config_file import ConfigFile
    from ...engine.control.host import Finding, Host, Installer
    from ...engine.model.memory import StrategyName

_TYPES_SHOWN = 12


class _Target(NamedTuple):
    """A host that ctxtop can be installed into."""

    host: "Host"
    installer: "Installer"

    @property
    def name(self) -> str:
        return self.host.reader.name

    @property
    def title(self) -> str:
        return self.host.reader.title


def _targets() -> list[_Target]:
    """The first is the one meant when none is named."""
    from ...engine.catalog.registry import FIRST_HOST, HOSTS

    hosts = sorted(HOSTS.values(), key=lambda host: (host is not FIRST_HOST, host.reader.name))
    return [_Target(host, installer) for host in hosts if (installer := host.installer())]


def _chosen(names: tuple[str, ...]) -> tuple[list[_Target], list[_Target]]:
    """The hosts that are meant and, if none was named, the rest."""
    targets = _targets()
    known = {each.name: each for each in targets}
    spellings = {short_host(name): each for name, each in known.items()} | known
    if unknown := [name for name in names if name.lower() not in spellings]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(known)}.", param_hint="HOST")
    named = dict.fromkeys(spellings[name.lower()].name for name in names)
    return ([known[name] for name in named], []) if names else (targets[:1], targets[1:])


class _NamingHosts(click.Command):
    """Its help lists the hosts, which are imported only then."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        first, *others = (each.name for each in _targets())
        formatter.write_paragraph()
        formatter.write_text(f"HOST is {', '.join([f'{first} (the default)', *others])}.")


def _hosts_like(_context: click.Context, _parameter: click.Parameter, incomplete: str) -> list[str]:
    return [each.name for each in _targets() if each.name.startswith(incomplete)]


_hosts_argument = click.argument("names", nargs=-1, metavar="[HOST]...", shell_complete=_hosts_like)


def _what_changes(target: _Target, config_file: "ConfigFile") -> str:
    from ...engine.strategies.choice import choose, guides

    config = config_file.current()
    wanted, here = choose(config), choose(config, abilities=target.host.abilities)
    resets = "Automatic compaction is unchanged."
    if here.automatic:
        resets = f"Windows now reset by the {here.strategy.name} strategy."
    elif wanted.automatic:
        resets = f"{target.title} cannot run the {wanted.strategy.name} strategy, so it compacts as before."
        if guides(config, None, target.host.abilities):
            resets += " Its model gets the notices and the note tools."
    return resets + (" A brief follows each summary by the host." if config.brief else "")


@click.command(cls=_NamingHosts)
@_hosts_argument
@click.option("--strategy", type=click.Choice(STRATEGIES), help="Also set the strategy in the config.")
@click.option("--brief", is_flag=True, help="Also have the model told what each summary left out.")
@json_option
def install(names: tuple[str, ...], strategy: "StrategyName | None", brief: bool, as_json: bool) -> None:
    """Add the plugin to a host."""
    from ...engine.control.config_file import ConfigFile
    from ...engine.control.installing import refuse_disposable_python
    from ...engine.model.errors import BadInput
    from ...engine.reading.log import naming
    from ...engine.strategies.choice import choose

    (targets, rest), config_file = _chosen(names), ConfigFile()
    config_file.current()
    if config_file.error:
        raise BadInput(config_file.error)
    refuse_disposable_python()
    for target in targets:
        target.installer.check()
    with naming(config_file.path):
        if strategy:
            config_file.set("strategy", strategy)
        if brief:
            config_file.set("brief", True)
    for target in targets:
        was_there = (installer := target.installer).is_found()
        installer.install(config_file.path)
        if not as_json:
            say(f"Installed for {target.title} in {installer.home}. {_what_changes(target, config_file)}")
            absent = f"{target.title} itself was not found there. `ctxtop uninstall {target.name}` undoes this."
            say("\n".join(filter(None, [installer.takes_effect if was_there else absent, installer.next_step])))
    found = [each for each in rest if each.installer.is_found() and not each.installer.is_installed()]
    if as_json:
        chosen, automatic = choose(config := config_file.current())
        homes = {each.name: str(each.installer.home) for each in targets}
        settings = {"strategy": chosen.name, "automatic": automatic, "brief": config.brief}
        others = [each.name for each in found]
        say_json({"installed": True, "home": homes[targets[0].name], **settings, "hosts": homes, "found": others})
    elif found:
        say(f"Also found {_titles(found)}: run `ctxtop install {' '.join(each.name for each in found)}`.")


def _titles(targets: list[_Target]) -> str:
    *first, last = (each.title for each in targets)
    return f"{', '.join(first)} and {last}" if first else last


@click.command(cls=_NamingHosts)
@_hosts_argument
@json_option
def uninstall(names: tuple[str, ...], as_json: bool) -> None:
    """Remove the plugin from a host."""
    targets, rest = _chosen(names)
    removed: dict[str, bool] = {}
    for target in targets:
        removed[target.name] = (installer := target.installer).uninstall()
        if not as_json:
            done = f"Removed from {installer.home}.\n{installer.takes_effect}"
            say(done if removed[target.name] else f"It was not installed in {installer.home}.")
    left = [each for each in rest if each.installer.is_installed()]
    if as_json:
        home = str(targets[0].installer.home)
        say_json({"removed": any(removed.values()), "home": home, "hosts": removed})
    elif left:
        say(f"It is still in {_titles(left)}: run `ctxtop uninstall {' '.join(each.name for each in left)}`.")


def _plugin_findings(config_file: "ConfigFile") -> "Iterator[Finding]":
    """A host without the plugin is a problem only when no host has it."""
    from ...engine.control.host import Finding

    targets = _targets()
    installed = [each for each in targets if each.installer.is_installed()]
    for each in installed:
        yield from each.installer.examine(config_file)
    without = [each for each in targets if each not in installed and each.installer.is_found()]
    if not installed and not without:
        names = ", ".join(each.name for each in targets)
        yield Finding("problem", f"no host was found, so the plugin is not installed; `ctxtop install` takes {names}")
    for each in without:
        message = f"the plugin is not installed in {each.installer.home}; run `ctxtop install {each.name}`"
        yield Finding("note" if installed else "problem", message)


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the config and the plugins.

    It also tells whether recent logs hold rows that ctxtop does not know.
    """
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.registry import HOSTS
    from ...engine.control.config_check import examine
    from ...engine.control.config_file import ConfigFile
    from ...engine.control.host import Finding

    config_file = ConfigFile()
    findings, catalog = [*examine(config_file), *_plugin_findings(config_file)], Catalog(config_file)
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
