"""What `doctor` says of the config."""

from collections.abc import Iterator

from msgspec.structs import fields

from ..model.config import Config
from ..strategies.choice import STRATEGIES, choose
from .config_file import ConfigFile
from .host import Finding

_AUTOMATIC_ONLY = (
    *("thresholdRatio", "thresholdTokens", "headroomTokens", "reserveTokens", "retainRatio", "retainTokens"),
    *("keepRecentTokens", "noticeEnabled", "reminderEnabled", "reminderThresholdTokens", "resetReminderTemplate"),
    *("toolEnabled", "toolName", "notesToolEnabled", "notesToolName", "maxNotes", "maxNoteChars"),
)


def _idle_keys(config: Config) -> Iterator[tuple[str, str]]:
    """Each key that is set and changes nothing, and why."""
    strategy, automatic = choose(config)
    given = [each.encode_name for each in fields(Config) if getattr(config, each.name) != getattr(Config(), each.name)]
    owners = {key: each for each in STRATEGIES.values() for key in each.own_keys}
    for key in given:
        if owners.get(key, strategy) is not strategy:
            yield key, f"it belongs to the {owners[key].name} strategy"
        elif key in _AUTOMATIC_ONLY and not automatic:
            yield key, "ctxtop's automatic resets are off; choose a strategy, or set enabled = true"
        elif key in strategy.unused_keys:
            yield key, f"the {strategy.name} strategy does not read it"
        elif key == "thresholdRatio" and config.threshold_tokens > 0:
            yield key, "thresholdTokens is set"
        elif key == "maxRecoveredNoteChars":
            yield key, "every note is read back from the log"


def examine(config_file: ConfigFile) -> list[Finding]:
    config = config_file.current()
    strategy, automatic = choose(config)
    if config_file.error:
        return [Finding("problem", f"{config_file.error}; the last good config is in force (strategy {strategy.name})")]
    switch = "automatic resets on" if automatic else "the host's own automatic compaction"
    idle = (Finding("note", f"{key} has no effect: {why}") for key, why in _idle_keys(config))
    return [Finding("ok", f"strategy {strategy.name}, {switch} ({config_file.path})"), *idle]
