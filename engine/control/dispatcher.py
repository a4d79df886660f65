"""What each event in a running host leads to. Every host's pipe reports the same events."""

from typing import Literal

from msgspec import Struct

from ..model.message import Json
from .carried import Carried
from .controller import WindowController
from .lineage import Lineage
from .mailbox import Mailbox
from .open_session import OpenSession
from .port import Addition, Port
from .room import Incoming, Room
from .tool_definitions import definitions
from .tools import Tools

EventKind = Literal["introduce", "now", "safe", "step", "compacting", "compacted", "overflow", "retry", "tool"]
"""A session was opened; mail has come; the agent is between steps or idle; a request is about to be made; the host
is about to summarise, or has; a request was too large; it is being made again; the model called one of our tools."""


class Event(Struct, rename="camel"):
    """One moment in a session's life."""

    event: EventKind
    incoming: Incoming = Incoming()
    trigger: str = "manual"
    """Of the compaction that the host is about to make."""
    tool: str = ""
    args: object = None


class Standing(Struct):
    """A message for the pipe to add while Python is away, unless its record's keys or this seq are in sight."""

    message: Addition
    seq: int | None


class Answer(Struct, omit_defaults=True):
    """What the pipe is to do. Whatever is left out stays as it was."""

    hold: bool = False
    """The host's own automatic compaction is to wait."""
    intercepts: bool | None = None
    """A strategy of ours stands in for the host's summary, so we want to hear when it is about to write one."""
    add: list[Addition] | None = None
    handled: bool = False
    """We have dealt with the overflow, or with the compaction."""
    text: str | None = None
    tools: list[Json] | None = None
    standing: list[Standing] | None = None
    error: str = ""


class Dispatcher:
    """Serves one open session for as long as its host runs it."""

    def __init__(self, opened: OpenSession, lineage: Lineage, mailbox: Mailbox) -> None:
        self.opened, self.lineage, self.mailbox = opened, lineage, mailbox
        self._inheritance = lineage.inheritance(opened.log)
        self._standing_for: object = None

    def handle(self, event: Event, port: Port, *, takes_records: bool = True) -> Answer:
        opened, answer, kind = self.opened, Answer(), event.event
        controller, adds = WindowController(opened, port), "add" in opened.abilities
        if kind in ("step", "safe", "now") and takes_records and "store" in opened.abilities:
            if self._inheritance:
                port.store(self._inheritance)
                self._inheritance = None
                opened.refresh(relocate=False)
            self.mailbox.serve(opened.log.header.id, controller.carry_out, safe=kind != "now", waits=port.must_wait)
        if kind == "tool":
            answer.text = Tools(controller, self.lineage.open).call(event.tool, event.args)
        elif kind == "overflow":
            answer.handled = controller.after_overflow()
        elif kind == "compacting":
            answer.handled = controller.instead_of_hosts_compaction(event.trigger)
        elif kind == "step":
            answer.hold = controller.before_step(event.incoming)
        if kind in ("step", "compacted", "retry"):
            answer.add = controller.additions(event.incoming) if adds else []
        if "tools" in opened.abilities:
            answer.tools = definitions(opened.config, opened.resets_early, opened.guided)
        answer.intercepts = opened.choice.intercepts
        answer.standing = self._new_standing(event.incoming) if adds else None
        if opened.log.reader.records_beside:
            messages = [*(each.message for each in answer.standing or ()), *(answer.add or ())]
            opened.log.records.expect(opened.log.session, *((each.text, each.record) for each in messages))
        return answer

    def _new_standing(self, incoming: Incoming) -> list[Standing] | None:
        memory = self.opened.log.session.memory
        if not memory.history:
            return None
        room = Room(self.opened, incoming)
        basis = (len(memory.history), len(memory.held), len(memory.lift_notices), room.window, room.output)
        if basis == self._standing_for:
            return None
        self._standing_for = basis
        return [Standing(*each) for each in Carried(room).standing()]
