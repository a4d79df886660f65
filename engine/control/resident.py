"""The long-lived Python child of a host's pipe. It speaks JSON lines on stdio, and exits when the host does.

Each event starts a conversation: we ask for actions, get their outcomes, and end with `done`.
"""

import json
import os
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec

from ..meter.gauge import Reported
from ..model.abilities import Abilities
from ..model.errors import CtxtopError, Refused
from ..model.message import Json
from ..model.session import Session
from ..reading.log import Log
from ..reading.reader import Reader
from ..strategies.choice import choose, guides
from ..strategies.strategy import Strategy
from .config_file import ConfigFile
from .dispatcher import Answer, Dispatcher, Event
from .lineage import Lineage
from .mailbox import PROTOCOL, Mailbox
from .open_session import OpenSession
from .port import Port
from .room import Incoming
from .tool_definitions import definitions

_MAIL_SECONDS = 0.05
_writing = threading.Lock()


def _send(message: Json) -> None:
    line = json.dumps(msgspec.to_builtins(message, str_keys=True)).encode() + b"\n"
    with _writing:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


class Conversation:
    """One event from the pipe, and the way to have the pipe act before it is answered."""

    def __init__(self, event: Json) -> None:
        self.event = event
        self.outcomes: SimpleQueue[Json] = SimpleQueue()

    def do(self, op: str, **arguments: object) -> Any:
        _send({"id": self.event["id"], "action": {"op": op, **arguments}})
        outcome = self.outcomes.get()
        if "error" in outcome:
            raise Refused(outcome["error"])
        return outcome.get("value")


class Pipe(ABC):
    """What is particular to one host's pipe. `event` is as the pipe sent it."""

    reader: Reader
    watches_mail = True
    """If it cannot watch a folder, it is sent the id `mail` whenever a request comes."""
    first_read_seconds: float = 1
    """How long one step waits for a long log, so that its pins are in the first request."""

    @abstractmethod
    def abilities(self, event: Json) -> Abilities:
        """What this version of the host allows in this session."""

    @abstractmethod
    def port(self, conversation: Conversation, opened: OpenSession) -> Port: ...

    @abstractmethod
    def find(self, beside: Path, session_id: str) -> Path | None:
        """The log of another session in the same home."""

    def log_of(self, event: Json) -> Path:
        return Path(event.get("log") or "")

    @contextmanager
    def viewing(self, event: Json, opened: OpenSession) -> Generator[None]:
        """While the event is handled, the log is read as far as it needs. A host may write it late."""
        opened.refresh(relocate=False)
        yield

    def reported(self, event: Json, session: Session, incoming: Incoming) -> Reported | None:
        return None

    def resets_early(self, strategy: Strategy) -> bool:
        """Whether this strategy can reset a window in mid-turn before the host would."""
        return True

    def takes_records(self, session: Session) -> bool:
        return True


class _Agent:
    """One session. Its log is read in the background."""

    def __init__(self, resident: "Resident", event: Json, path: Path) -> None:
        self.dispatcher: Dispatcher | None = None
        self.error, self.waited = "", False
        self.loader = threading.Thread(target=self._load, args=(resident, event, path), daemon=True)
        self.loader.start()

    def _load(self, resident: "Resident", event: Json, path: Path) -> None:
        pipe = resident.pipe
        try:
            opened = OpenSession(Log.open(path, [pipe.reader]), pipe.abilities(event), resident.config_file)
            self.dispatcher = Dispatcher(opened, Lineage(opened.log, partial(pipe.find, path)), resident.mailbox)
        except CtxtopError as error:
            self.error = str(error)

    def wait(self, kind: str, seconds: float) -> None:
        if kind in ("tool", "compacting"):
            self.loader.join()
        elif kind == "introduce":
            self.loader.join(seconds / 4)
        elif not self.waited:
            self.loader.join(seconds)
            self.waited = kind == "step"


class Resident:
    """Serves every session of one running host."""

    def __init__(self, pipe: Pipe, mailbox: Mailbox, config_file: ConfigFile) -> None:
        self.pipe, self.mailbox, self.config_file = pipe, mailbox, config_file
        self._agents: dict[str, _Agent] = {}
        self._conversations: dict[str, Conversation] = {}

    def receive(self, event: Json) -> None:
        if event["event"] == "outcome":
            if conversation := self._conversations.get(event["id"]):
                conversation.outcomes.put(event)
            else:  # a predecessor asked for the action, and died while it ran
                _send({"id": event["id"], "done": Answer(error="ctxtop's helper was restarted meanwhile")})
        else:
            self._conversations[event["id"]] = conversation = Conversation(event)
            threading.Thread(target=self._converse, args=(conversation,), daemon=True).start()

    def _converse(self, conversation: Conversation) -> None:
        event = conversation.event
        try:
            done = self._session_event(conversation) if "session" in event else self._pipe_event(event)
        except CtxtopError as error:
            done = Answer(error=str(error))
        except Exception as error:  # a fault of ours must not stop the agent
            traceback.print_exc()
            done = Answer(error=f"ctxtop failed: {error!r}")
        del self._conversations[event["id"]]
        _send({"id": event["id"], "done": done})

    def _announce_mail(self) -> None:
        known = set[str]()
        while True:
            time.sleep(_MAIL_SECONDS)
            before, known = known, {request.id for request in self.mailbox.queued()}
            if known - before:
                _send({"id": "mail"})

    def _pipe_event(self, event: Json) -> Json:
        if event["event"] == "hello":
            if event.get("protocol") == PROTOCOL:
                self.mailbox.attend()
                self.mailbox.abandon_taken()
                threading.Thread(target=self.mailbox.sweep_neighbours, daemon=True).start()
                if not self.pipe.watches_mail:
                    threading.Thread(target=self._announce_mail, daemon=True).start()
            return {"protocol": PROTOCOL}
        if event["event"] == "gone" and (agent := self._agents.pop(event["gone"], None)) and agent.dispatcher:
            agent.dispatcher.opened.log.save()
        self.mailbox.attend()
        queued = self.mailbox.queued()
        return {
            "safe": [request.session for request in queued if request.needs_safe_point],
            "now": [request.session for request in queued if not request.needs_safe_point],
        }

    def _session_event(self, conversation: Conversation) -> Answer:
        sent, pipe = conversation.event, self.pipe
        event, name, path = msgspec.convert(sent, Event), sent["session"], pipe.log_of(sent)
        if name not in self._agents and path.is_file():
            self._agents[name] = _Agent(self, sent, path)
        if agent := self._agents.get(name):
            agent.wait(event.event, pipe.first_read_seconds)
        if agent is None or agent.dispatcher is None:
            config, abilities = self.config_file.current(), pipe.abilities(sent)
            strategy, automatic = choice = choose(config, abilities=abilities)
            early = automatic and pipe.resets_early(strategy)
            if agent and agent.error:
                del self._agents[name]
            offers = event.event == "introduce" and "tools" in abilities
            return Answer(
                hold=agent is not None and not agent.error and automatic,
                intercepts=choice.intercepts,
                tools=definitions(config, early, guides(config, None, abilities)) if offers else None,
                error=agent.error if agent else "no log yet",
            )
        opened = agent.dispatcher.opened
        with pipe.viewing(sent, opened):
            session = opened.log.session
            opened.reported = pipe.reported(sent, session, event.incoming)
            return agent.dispatcher.handle(
                event, pipe.port(conversation, opened), takes_records=pipe.takes_records(session)
            )


def serve(pipe: Pipe) -> None:
    """The arguments of the process are the mailbox's folder and the config file."""
    resident = Resident(pipe, Mailbox(Path(sys.argv[1])), ConfigFile(Path(sys.argv[2])))
    for line in sys.stdin.buffer:
        resident.receive(json.loads(line))
    resident.mailbox.leave()
    os._exit(0)  # the host has gone: wait for no thread, however stuck
