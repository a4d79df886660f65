"""What the mod says of the running Claude Code, and the names that it gives our tools."""

from ...control.tool_definitions import definitions
from ...meter.evidence import outlived, passed
from ...meter.gauge import Reported
from ...model.config import Config
from ...model.message import Json
from ...model.session import Session
from .layout import MOD
from .settings import lowered_trigger


def reported(settings: Json, session: Session) -> Reported:
    """Only Claude Code can start a compaction in mid-turn, so our strategies take its trigger."""
    window, trigger, why = settings.get("window"), settings.get("autoCompactThreshold"), "by the running Claude Code"
    if trigger and (percent := settings.get("percent")):  # the figure that it reports leaves this out
        trigger = lowered_trigger(trigger, percent)
    if settings.get("isAutoCompactEnabled") is False:
        trigger, why = window, "automatic compaction is off in the running Claude Code"
    elif trigger and outlived(passed(session, session.windows[-1]), trigger):
        trigger, why = window, "the whole window: Claude Code went past the trigger that it reports"
    return Reported(window, trigger, why, holds=False, early=())


def tool_names(config: Config) -> dict[str, str]:
    return {tool["name"]: f"mcp__{MOD}__{tool['name']}" for tool in definitions(config, True)}
