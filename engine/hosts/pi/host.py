"""What ctxtop can do with pi and omp."""

from ...control.host import Host
from ...model.abilities import Ability
from ...model.session import Header
from .reader import OmpReader, PiReader


class Pi(Host):
    """Its sessions are only read."""

    reader = PiReader()

    def instead(self, ability: Ability, header: Header) -> str:
        return "Type /new in pi and paste the handoff text." if ability == "replace" else "Type /compact in pi."


class Omp(Host):
    """Its sessions are only read."""

    reader = OmpReader()

    def instead(self, ability: Ability, header: Header) -> str:
        return "Type /handoff in omp, or /new and paste this text." if ability == "replace" else "Type /compact in omp."
