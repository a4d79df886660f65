"""Putting the plugin into Codex and taking it out, by Codex's own commands, and checking on it."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...control.config_file import ConfigFile
from ...control.host import Finding, Installer
from ...control.installing import config_findings, python_finding, remove_mailboxes
from ...control.mailbox import Mailbox
from ...model.errors import Refused
from ...model.message import Json, as_object, as_objects, as_text
from ...model.text import plural
from ...reading.log import naming
from ...storage.private import private_dir, write_private
from . import layout, plugin, reader, settings, trust
from .layout import INSTALL, PLUGIN, PLUGIN_ID
from .rpc import Client, features, own_server, run

_TOO_OLD = "this Codex is too old for the plugin; upgrade it. Its sessions can still be read"


class CodexInstaller(Installer):
    """A local marketplace in Codex's home, with one plugin in it. Only the user can trust its hooks."""

    takes_effect = "A thread that is open now follows when Codex is restarted."

    def __init__(self) -> None:
        self.home = reader.home().absolute()

    def _entry(self, table: str, name: str) -> object:
        return as_object(settings.read(self.home).get(table)).get(name)

    def is_installed(self) -> bool:
        return self._entry("plugins", PLUGIN_ID) is not None or layout.marketplace(self.home).exists()

    def check(self) -> None:
        with own_server(self.home) as client:
            switched_on = features(client)
        if not {"plugins", "hooks"} <= switched_on.keys():
            raise Refused(_TOO_OLD)
        if off := [name for name in ("plugins", "hooks") if not switched_on[name]]:
            raise Refused(f"Codex has its {off[0]} switched off. Run `codex features enable {off[0]}` first")

    def _hooks(self) -> list[Json]:
        """Ours, as Codex lists them. Their hashes are noted, so that `status` need not ask again."""
        with own_server(self.home) as client:
            listed = as_objects(client.call("hooks/list", cwds=[str(self.home)]).get("data"))
        hooks = [hook for each in listed for hook in as_objects(each.get("hooks")) if hook.get("pluginId") == PLUGIN_ID]
        if hooks:
            hashes = {hook["key"]: hook["currentHash"] for hook in hooks}
            write_private(layout.hashes_file(self.home), json.dumps(hashes).encode())
        return hooks

    def install(self, config: Path) -> None:
        source = layout.marketplace(self.home)
        chosen = ConfigFile(config).current()
        files = plugin.files(sys.executable, self.home, config, plugin.hooks_each_step(chosen))
        with naming(source):
            private_dir(source.parent)
            plugin.publish_tools(self.home, chosen)
            for name, content in files.items():
                private_dir((source / name).parent)
                write_private(source / name, json.dumps(content, indent=1).encode())
        try:
            run(self.home, "plugin", "marketplace", "add", str(source))
            run(self.home, "plugin", "add", PLUGIN_ID)
            if len(hooks := self._hooks()) < sum(map(len, files[plugin.HOOKS]["hooks"].values())):
                raise Refused(_TOO_OLD)
        except Refused:
            with suppress(Refused):
                self.uninstall()
            raise
        if trust.obstacle(self.home):
            self.next_step = (
                f'When it next starts, Codex will say "Hooks need review" and list {plural(len(hooks), "hook")} of '
                "ctxtop's. Pins and notes work once you have trusted them."
            )

    def _forget_trust(self, client: Client) -> None:
        """Codex's own commands leave the answers to its review behind."""
        hooks = as_object(settings.read(self.home).get("hooks"))
        states = as_object(hooks.get("state"))
        ours = [f'hooks.state."{key}"' for key in states if key.startswith(f"{PLUGIN_ID}:")]
        if ours:
            gone = ours if len(ours) < len(states) else ["hooks.state" if len(hooks) > 1 else "hooks"]
            edits = [{"keyPath": key, "value": None, "mergeStrategy": "replace"} for key in gone]
            client.call("config/batchWrite", edits=edits)

    def uninstall(self) -> bool:
        if not self.is_installed():
            return False
        if self._entry("plugins", PLUGIN_ID) is not None:
            run(self.home, "plugin", "remove", PLUGIN_ID)
        if self._entry("marketplaces", PLUGIN) is not None:
            run(self.home, "plugin", "marketplace", "remove", PLUGIN)
        with own_server(self.home) as client:
            self._forget_trust(client)
        shutil.rmtree(layout.marketplace(self.home), ignore_errors=True)
        layout.hashes_file(self.home).unlink(missing_ok=True)
        layout.tools_file(self.home).unlink(missing_ok=True)
        remove_mailboxes(layout.run_folder(self.home))
        return True

    def _files_findings(self, config_file: ConfigFile) -> Iterator[Finding]:
        source = layout.marketplace(self.home)
        try:
            server = json.loads((source / plugin.SERVERS).read_bytes())["mcpServers"][PLUGIN]
            python, config = as_text(server["command"]), as_text(server["args"][-1])
            each_step = trust.hooks_each_step(self.home)
            files = plugin.files(python, self.home, Path(config), each_step)
            current = all(json.loads((source / name).read_bytes()) == content for name, content in files.items())
        except (OSError, ValueError, LookupError, TypeError):
            yield Finding("problem", f"the plugin's files in {source} are missing or damaged; run `{INSTALL}` again")
            return
        if current:
            yield Finding("ok", f"the plugin is installed in {self.home}")
        else:
            yield Finding("problem", f"the plugin in {self.home} is from another version; run `{INSTALL}` again")
        yield python_finding(python, f"{__package__}.server", INSTALL)
        yield from config_findings(config, config_file.path, INSTALL)
        if each_step and not plugin.hooks_each_step(config_file.current()):
            yield Finding("note", f"notices are off, so Codex runs a hook at each step for nothing; run `{INSTALL}`")
        elif plugin.hooks_each_step(config_file.current()) and not each_step:
            yield Finding("problem", f"notices reach Codex only with a prompt until you run `{INSTALL}` again")

    def _hooks_finding(self) -> Finding:
        try:
            hooks = self._hooks()
        except Refused as error:
            return Finding("problem", f"Codex could not be asked about its hooks: {error}")
        if not hooks:
            cause = trust.obstacle(self.home)
            return Finding("problem", cause.detail if cause else f"Codex does not load the plugin; run `{INSTALL}`")
        if off := sorted({hook["eventName"] for hook in hooks if not hook["enabled"]}):
            return Finding("problem", f"ctxtop's hooks are switched off in Codex ({', '.join(off)}); see its /hooks")
        if new := sorted({hook["eventName"] for hook in hooks if hook["trustStatus"] not in ("trusted", "managed")}):
            return Finding("problem", f"ctxtop's hooks are not trusted ({', '.join(new)}). {trust.HOW_TO_TRUST}")
        return Finding("ok", f"Codex trusts the plugin's {plural(len(hooks), 'hook')}")

    def examine(self, config_file: ConfigFile) -> list[Finding]:
        hooks = self._hooks_finding()
        statuses = filter(None, (mailbox.status() for mailbox in Mailbox.all_in(layout.run_folder(self.home))))
        served = sum(len(status.sessions) for status in statuses)
        running = Finding("ok" if served else "note", f"the plugin is serving {plural(served, 'thread')} of Codex")
        return [*self._files_findings(config_file), hooks, running]
