"""When DSH compacts by itself."""

from msgspec import Struct, convert

from ...meter.budget import HEADROOM, share
from ...meter.gauge import Reported
from ...model.message import Json
from ...model.session import Session


class DshPolicy(Struct, frozen=True, rename="camel"):
    """DSH's own compaction settings, with its defaults."""

    threshold_ratio: float = 0.8
    headroom_tokens: int = HEADROOM
    retain_ratio: float | None = None
    retain_tokens: int | None = None
    auto: bool = True

    def retain(self, window: int, output: int) -> int:
        return share(window - output, self.retain_ratio or 0.16) if self.retain_tokens is None else self.retain_tokens

    def trigger(self, window: int, output: int) -> int | None:
        """None where the settings leave no room, and DSH compacts only on an overflow."""
        trigger = min(share(window, self.threshold_ratio), window - output - self.headroom_tokens)
        return trigger if self.auto and trigger > max(0, self.retain(window, output)) else None


def reported(settings: Json, session: Session) -> Reported:
    """From the settings that the plugin read off the running compaction engine."""
    limits = session.limits_at(session.last_row)
    if not limits.window or limits.window <= limits.output:
        return Reported()
    if trigger := convert(settings, DshPolicy).trigger(limits.window, limits.output):
        return Reported(None, trigger, "DSH's settings")
    return Reported(None, limits.window - limits.output, "DSH's settings compact only on an overflow")
