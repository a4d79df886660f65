"""Where the sessions of Codex are, and how to recognise them."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ...model.action import Intent
from ...model.anchors import Limits
from ...model.errors import BadInput
from ...model.message import Block, Json, Message, Order, as_object, as_text
from ...model.session import Header, Session, TurnState
from ...reading.identify import first_rows, open_source
from ...reading.locks import live_by_lock
from ...reading.reader import Reader, Setting, Translator, Volume, home_from, label_of, time_of
from ...reading.walking import entries, entries_under
from ...storage.scan import Decode
from ...storage.source import Source
from . import settings

_NAME = re.compile(r"rollout-[\dT-]{19}-([\w-]+?)(?:_([\w-]+))?\.jsonl(?:\.zst)?")
_FOLDERS = ("sessions", "archived_sessions")
_TUI_BASELINE = 12_000
_LONGEST_CHAIN = 1000


def home() -> Path:
    return home_from("CODEX_HOME", "~/.codex")


def home_of(path: Path) -> Path | None:
    """The Codex home that a rollout lies in."""
    return next((parent.parent for parent in path.absolute().parents[:4] if parent.name in _FOLDERS), None)


def _thread(path: Path | os.DirEntry[str]) -> str:
    found = _NAME.fullmatch(path.name)
    return found[1] if found else path.name


def _age(path: Path | os.DirEntry[str]) -> tuple[str, bool]:
    """Names sort by time; of a plain file and its packed twin, the plain one counts."""
    return path.name.removesuffix(".zst"), not path.name.endswith(".zst")


def _relatives(path: Path, pattern: str) -> list[Path]:
    found = home_of(path)
    return (
        [match for name in _FOLDERS for match in (found / name).rglob(pattern)]
        if found
        else [*path.parent.glob(pattern)]
    )


def find_in(home: Path, thread: str) -> Path | None:
    """The newest file of a thread."""
    if not re.fullmatch(r"[\w-]+", thread):
        return None
    found = (path for name in _FOLDERS for path in (home / name).rglob(f"rollout-*-{thread}*.jsonl*"))
    return max((path for path in found if _thread(path) == thread), key=_age, default=None)


def find(beside: Path, thread: str) -> Path | None:
    return find_in(home_of(beside) or beside.parent, thread)


def _lock_folder(path: Path) -> Path | None:
    """Older versions keep no folder of locks."""
    found = home_of(path)
    folder = found and found / "thread-writer-locks"
    return folder if folder and folder.is_dir() else None


class CodexReader(Reader):
    """Finds and reads Codex's logs."""

    name = "codex"
    title = "Codex"
    shows_presence = True
    records_beside = True

    def roots(self) -> list[Path]:
        return [home() / name for name in _FOLDERS]

    def discover(self) -> Iterator[str]:
        found = (entry for root in self.roots() for entry in entries_under(root))
        logs = sorted((each for each in found if each.name.startswith("rollout-") and ".jsonl" in each.name), key=_age)
        yield from {_thread(log): log.path for log in logs}.values()

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        meta = as_object(rows[-1].get("payload"))
        if rows[-1].get("type") in ("response_item", "event_msg") and meta:  # its header is damaged
            return Header(self.name, _thread(path))
        if rows[-1].get("type") != "session_meta":
            return None
        subagent, forked_from = as_object(meta.get("source")).get("subagent"), meta.get("forked_from_id")
        spawn = as_object(as_object(subagent).get("thread_spawn"))
        owner = meta.get("parent_thread_id") or spawn.get("parent_thread_id")
        return Header(
            self.name,
            label_of(meta.get("id")),
            as_text(meta.get("cwd")),
            parent=label_of(owner or forked_from),
            subagent=bool(subagent or owner),
            fork=bool(forked_from),
            created=time_of(rows[-1].get("timestamp")),
            chained=bool(meta.get("history_base")),
        )

    def volumes(self, source: Source) -> list[Volume]:
        """A revert or a fork starts a file with no copy of the past, which lies in the files that it names."""
        chain = [Volume(source)]
        while base := as_object(as_object(next(first_rows(source), Json()).get("payload")).get("history_base")):
            name, end = as_text(base.get("thread_id")), base.get("end_ordinal_exclusive")
            if not re.fullmatch(r"[\w-]+", name) or not isinstance(end, int) or len(chain) > _LONGEST_CHAIN:
                raise BadInput("its history_base is damaged, or leads in a circle")
            found = _relatives(source.path, f"rollout-*{name}.jsonl*")
            if not found:
                break  # the gap in the seqs reports it
            source = open_source(max(found, key=_age))
            chain.insert(0, Volume(source, min(end, chain[0].limit or end)))
        return chain

    def current(self, path: Path) -> Path:
        if not _NAME.fullmatch(path.name):
            return path
        pattern, found = f"rollout-*-{_thread(path)}*.jsonl*", home_of(path)
        if found and path.exists():  # only a later day's folder can hold a successor
            days, own = [str(found / _FOLDERS[0])], str(path.absolute().parent)
            for _ in ("year", "month", "day"):
                days = [each.path for above in days for each in entries(above) if each.path >= own[: len(each.path)]]
            matches = (Path(each.path) for day in days for each in entries(day) if fnmatchcase(each.name, pattern))
            latest = max(matches, key=_age, default=path)
        else:
            latest = max(_relatives(path, pattern), key=_age, default=path)
        return path if latest.name == path.name and path.exists() else latest

    def live(self, paths: Sequence[Path]) -> set[Path]:
        beside = {os.path.dirname(path): path for path in paths}
        folders = {day: _lock_folder(path) for day, path in beside.items()}
        locks = ((path, folders[os.path.dirname(path)]) for path in paths)
        return live_by_lock({path: folder and folder / f"{_thread(path)}.lock" for path, folder in locks})

    def turn_state(self, path: Path, session: Session) -> TurnState:
        if session.turn.state != "working" or (found := home_of(path)) is None:
            return session.turn.state
        from ...control.mailbox import waits_for_user
        from .layout import run_folder

        return "waiting" if waits_for_user([run_folder(found)], session.header.id) else "working"

    @property
    def decode(self) -> Decode:
        from .rows import decode

        return decode

    @property
    def translator(self) -> type[Translator]:
        from .translate import CodexTranslator

        return CodexTranslator

    def message(self, row: Json, part: int, path: Path) -> Message:
        from . import messages

        return messages.message(row, part)

    def intent(self, call: Block) -> Intent:
        from . import tools

        return tools.intent(call)

    def printed(self, result: str) -> str:
        from . import tools

        return tools.printed(result)

    def printed_with_status_1(self, result: str) -> str | None:
        from . import tools

        return tools.printed_with_status_1(result)

    def own_title(self, path: Path, header: Header) -> str:
        found = home_of(path)
        return settings.thread_name(found, header.id) if found else ""

    def order(self, message: Message, call: Block | None) -> Order:
        from . import voice

        return voice.order(message, call)

    def own_window(self, path: Path, header: Header, limits: Limits) -> Setting | None:
        return settings.window(home_of(path), header.cwd)

    def own_trigger(self, path: Path, header: Header, limits: Limits, window: int) -> Setting | None:
        return settings.trigger(home_of(path), header.cwd, window)

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int:
        return settings.stock_trigger(window)

    def own_percent(self, used: int, window: int) -> int | None:
        if window <= _TUI_BASELINE:
            return None
        return min(100, round(100 * max(0, used - _TUI_BASELINE) / (window - _TUI_BASELINE)))
