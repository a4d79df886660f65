"""What the operator must know of a controlled session that its meter does not show."""

from collections.abc import Sequence

from ..model.record import Record
from ..model.text import short
from .carried import Carried
from .open_session import OpenSession
from .room import Incoming, Room

HELPFUL = 0.9
"""A reset helps if it leaves the window under this share of the trigger."""


def warnings_of(opened: OpenSession, unattended: bool, unlogged: Sequence[Record] = ()) -> list[str]:
    room = Room(opened, Incoming(unlogged=tuple(unlogged)))
    found = list(Carried(room).warnings(unattended))
    own = room.limits.tools + room.limits.system + opened.sizes.total(room.returning[:1])
    if room.budget and room.fixed >= HELPFUL * room.trigger and own < 0.7 * room.trigger:  # else the meter says so
        found.append(
            f"The prompt, tools and project instructions take ≈{short(room.fixed)} of the {short(room.trigger)} before "
            "a reset, so no reset is made until the window is nearly full"
        )
    return found
