"""Whether Codex will run our hooks, told from its config.toml without starting it.

Codex skips a hook until the user has trusted that hook's hash. The hashes are Codex's own: `install` and `doctor` ask
for them and note them down.
"""

from pathlib import Path
from typing import NamedTuple

import msgspec

from ...model.message import as_object, as_text
from . import layout, settings

HOW_TO_TRUST = "Start Codex, which asks you to review them, or type /hooks in it"


class Obstacle(NamedTuple):
    """Why pins would not reach the model."""

    label: str
    detail: str


NO_PLUGIN = Obstacle("no plugin", f"Pins, notes and recall tools need the plugin. Run `{layout.INSTALL}`.")


def noted_hashes(home: Path) -> dict[str, str]:
    """Codex's key for each of our hooks -> its hash."""
    try:
        return msgspec.json.decode(layout.hashes_file(home).read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return {}


def hooks_each_step(home: Path) -> bool:
    return any(":post_tool_use:" in key for key in noted_hashes(home))


def obstacle(home: Path) -> Obstacle | None:
    config, hashes = settings.read(home), noted_hashes(home)
    entry = as_object(config.get("plugins")).get(layout.PLUGIN_ID)
    if entry is None or not hashes:
        return NO_PLUGIN
    switches = {f"features.{name}": as_object(config.get("features")).get(name) for name in ("plugins", "hooks")}
    for name, value in (switches | {"The plugin": as_object(entry).get("enabled")}).items():
        if value is False:
            return Obstacle("plugin off", f"{name} is switched off in Codex's config.toml, so pins are not carried.")
    states = as_object(as_object(config.get("hooks")).get("state"))
    for key, current in hashes.items():
        state = as_object(states.get(key))
        if state.get("enabled") is False:
            return Obstacle("hook off", "One of ctxtop's hooks is switched off. Type /hooks in Codex to switch it on.")
        trusted = (as_text(state.get(part)) for part in ("trusted_hash", "trusted_content_hash"))
        if "/".join(filter(None, trusted)) != current:
            return Obstacle("hooks not trusted", f"Codex skips ctxtop's hooks until you trust them. {HOW_TO_TRUST}.")
    return None
