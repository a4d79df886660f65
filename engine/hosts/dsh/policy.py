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


def stock_policy(version: int | None) -> DshPolicy | None:
    """None before format 4, when DSH compacted at a plain share of the window."""
    return DshPolicy() if version is None or version >= 4 else None


def reported(settings: Json, session: Session, window: int | None = None, output: int | None = None) -> Reported:
    """From what the plugin read off the running compaction engine."""
    limits = session.limits_at(session.last_row)
    window, output = window or limits.window, limits.output if output is None else output
    if not window or window <= output or "policy" not in settings:
        return Reported()
    policy = convert(settings["policy"], DshPolicy)
    plain = share(window, policy.threshold_ratio) if policy.auto else None
    if trigger := policy.trigger(window, output) if stock_policy(session.header.format) else plain:
        return Reported(None, trigger, "DSH's settings")
    return Reported(None, window - output, "DSH's settings compact only on an overflow")
