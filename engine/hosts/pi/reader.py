"""Where the sessions of pi and omp are, and how to recognise them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...model.action import Intent
from ...model.anchors import Limits
from ...model.message import Block, Json, Message, Order, as_text
from ...model.session import Header, Session, TurnState
from ...reading.reader import Reader, Setting, Translator, home_from, label_of, time_of
from ...reading.walking import entries, entries_under
from ...storage.scan import Decode
from . import settings


def _id_in(name: str) -> str:
    return Path(name).name.removesuffix(".jsonl").rpartition("_")[2]


def _logs(found: Iterable[os.DirEntry[str]]) -> Iterator[str]:
    return (entry.path for entry in found if entry.name.endswith(".jsonl"))


def _omp_profile() -> str:
    profile = os.environ.get("OMP_PROFILE", os.environ.get("PI_PROFILE", "")).strip()
    return "" if profile == "default" else profile


def _within_profile(root: Path) -> Path:
    return root / "profiles" / profile if (profile := _omp_profile()) else root


def _omp_data_folder() -> Path:
    return _within_profile(home_from("XDG_DATA_HOME", "~/.local/share") / "omp")


def extension_folder(agent: Path) -> Path:
    return agent / "extensions/ctxtop"


def run_folder(agent: Path) -> Path:
    """It holds a mailbox for each running host that has our extension."""
    return agent / "ctxtop/run"


class PiReader(Reader):
    """Finds and reads pi's logs."""

    name = "pi"
    title = "pi"
    reloading = "type /reload in it"
    """How a running host comes to load or drop an extension."""
    assumed_windows = (200_000, 400_000, 1_000_000)

    def agent_folder(self) -> Path:
        return home_from("PI_CODING_AGENT_DIR", "~/.pi/agent")

    def agent_folder_of(self, log: Path) -> Path:
        """The one that holds the log, which may be another profile's; else the one in use."""
        within = (above.parent for above in log.parents if above.name == "sessions" and above.parent.name == "agent")
        return next(within, self.agent_folder())

    def agent_folders(self, logs: Sequence[Path]) -> set[Path]:
        return {self.agent_folder(), *map(self.agent_folder_of, {log.parent / "-" for log in logs})}

    def live(self, paths: Sequence[Path]) -> set[Path]:
        recent = super().live(paths)
        if not (runs := [run for folder in self.agent_folders(paths) if (run := run_folder(folder)).is_dir()]):
            return recent
        from ...control.mailbox import open_logs

        return recent | open_logs(runs, paths)

    def turn_state(self, path: Path, session: Session) -> TurnState:
        if session.turn.state != "working":
            return session.turn.state
        from ...control.mailbox import waits_for_user

        return (
            "waiting" if waits_for_user(map(run_folder, self.agent_folders([path])), session.header.id) else "working"
        )

    def _usual_root(self) -> Path:
        return home_from("PI_CODING_AGENT_SESSION_DIR", str(self.agent_folder() / "sessions"))

    def _other_roots(self) -> list[Path]:
        files = (self.agent_folder() / "settings.json", Path(".pi/settings.json"))
        named = (as_text(settings.read(file).get("sessionDir")) for file in files)
        return [Path(os.path.realpath(path)) for name in named if os.path.isdir(path := os.path.expanduser(name))]

    def roots(self) -> list[Path]:
        return [self._usual_root(), *self._other_roots()]

    def discover(self) -> Iterator[str]:
        yield from _logs(entries_under(self._usual_root()))
        for root in self._other_roots():
            yield from _logs(entries(root))

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        row = rows[-1]
        if row.get("type") == "message" and "parentId" in row:  # its header is damaged
            return Header(self.name, _id_in(path.name))
        if row.get("type") != "session" or "cwd" not in row:
            return None
        # A subagent's log lies in the folder that is named like its parent's log.
        subagent = path.parent.with_name(f"{path.parent.name}.jsonl").is_file() if path.parent.name else False
        origin = as_text(row.get("parentSession") or row.get("branchedFrom"))
        parent, fork = _id_in(path.parent.name if subagent else origin), bool(origin) and not subagent
        version = row.get("version") if isinstance(row.get("version"), int) else 1
        name, cwd, created = label_of(row.get("id")), as_text(row.get("cwd")), time_of(row.get("timestamp"))
        return Header(self.name, name, cwd, version, parent, subagent, fork, created)

    @property
    def decode(self) -> Decode:
        from .rows import decode_pi

        return decode_pi

    @property
    def translator(self) -> type[Translator]:
        from .translate import PiTranslator

        return PiTranslator

    def message(self, row: Json, part: int, path: Path) -> Message:
        from . import messages

        return messages.message(row, part, path)

    def intent(self, call: Block) -> Intent:
        from . import tools

        return tools.intent(call)

    def printed_with_status_1(self, result: str) -> str | None:
        printed, _, status = result.rpartition("\n")
        printed = printed.removeprefix("(no output)").partition("\nWall time: ")[0]  # only omp gives the time
        return printed if status == "Command exited with code 1" else None

    def order(self, message: Message, call: Block | None) -> Order:
        from . import orders

        return orders.order(message)

    def own_window(self, path: Path, header: Header, limits: Limits) -> Setting | None:
        return settings.pi_window(self.agent_folder_of(path), limits)

    def own_trigger(self, path: Path, header: Header, limits: Limits, window: int) -> Setting | None:
        files = (self.agent_folder_of(path) / "settings.json", Path(header.cwd, ".pi/settings.json"))
        return settings.pi_trigger(settings.compaction(files), limits, window)

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        return window - settings.RESERVE if window > settings.RESERVE else None


class OmpReader(PiReader):
    """Finds and reads omp's logs."""

    name = "omp"
    title = "omp"
    reloading = "restart it"
    text_elsewhere = b'"prunedAt"'

    @property
    def decode(self) -> Decode:
        from .rows import decode_omp

        return decode_omp

    def side_folder(self, path: Path) -> Path:
        return path.with_suffix("")

    def agent_folder(self) -> Path:
        own = _within_profile(Path.home() / (os.environ.get("PI_CONFIG_DIR") or ".omp")) / "agent"
        return own if _omp_profile() else home_from("PI_CODING_AGENT_DIR", str(own))

    def roots(self) -> list[Path]:
        return [self._usual_root(), _omp_data_folder() / "sessions"]

    def discover(self) -> Iterator[str]:
        for root in self.roots():
            yield from _logs(entries_under(root))

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        ours = rows[0].get("type") == "title" or {".omp", "omp"} & set(path.absolute().parts[-6:-1])
        return super().identify(rows, path) if ours else None

    def own_window(self, path: Path, header: Header, limits: Limits) -> Setting | None:
        agent = self.agent_folder_of(path)
        return settings.omp_window(agent, (agent / "models.db", _omp_data_folder() / "models.db"), limits)

    def own_trigger(self, path: Path, header: Header, limits: Limits, window: int) -> Setting | None:
        project = (Path(header.cwd, ".omp", name) for name in ("settings.json", "config.yml"))
        return settings.omp_trigger((self.agent_folder_of(path) / "config.yml", *project), window)

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        return window - settings.omp_reserve(window) or None
