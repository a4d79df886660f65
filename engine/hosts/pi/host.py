"""What ctxtop can do with pi and omp."""

from ...control.channel import Channel
from ...control.host import Host, Installer
from ...control.open_session import OpenSession
from ...model.abilities import Abilities, Ability
from ...model.session import Header
from .reader import OmpReader, PiReader

_OF_BOTH: Abilities = frozenset({"store", "add", "compact", "replace", "tools"})


class _Extended(Host):
    """Controlled through our extension, while it runs."""

    def _reader(self) -> PiReader:
        assert isinstance(self.reader, PiReader)
        return self.reader

    def channel(self, opened: OpenSession) -> Channel:
        from .channel import ExtensionChannel

        return ExtensionChannel(opened, self._reader())

    def installer(self) -> Installer:
        from .install import ExtensionInstaller

        return ExtensionInstaller(self._reader())


class Pi(_Extended):
    """It also lets an extension edit a result, and ask the model."""

    reader = PiReader()
    abilities = Abilities({*_OF_BOTH, "edit", "ask"})

    def instead(self, ability: Ability, header: Header) -> str:
        return "Type /new in pi and paste the handoff text." if ability == "replace" else "Type /compact in pi."


class Omp(_Extended):
    """It takes a checkpoint only while it is idle or about to compact."""

    reader = OmpReader()
    abilities = _OF_BOTH

    def instead(self, ability: Ability, header: Header) -> str:
        return "Type /handoff in omp, or /new and paste this text." if ability == "replace" else "Type /compact in omp."
