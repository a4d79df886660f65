"""Finding sessions, and a summary of each."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..control.config_file import ConfigFile
from ..model.errors import BadInput
from ..model.session import Header
from ..reading.actions import title_of
from ..reading.identify import identify, open_source
from ..reading.log import Log
from ..reading.reader import Reader
from ..storage import cache
from ..storage.fingerprint import Signature, signature
from ..storage.limits import MIB
from .registry import HOSTS, READERS, channel_of, open_log, open_session

_RECENT = 10
_QUICK_BYTES = 16 * MIB


class SessionSummary(Struct, frozen=True):
    """One line of the session list."""

    location: bytes
    seen: Signature
    header: Header
    live: bool = False
    measured: bool = False
    """False until the log itself has been read."""
    title: str = ""
    working: bool = False
    used: int | None = None
    window: int | None = None
    assumed: bool = False
    budget_percent: int | None = None
    number: int | None = None
    error: str = ""
    depth: int = 0
    unknown: dict[str, int] = {}
    """A type of row that its reader does not know -> how many there are."""

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.location))

    @property
    def modified(self) -> float:
        return self.seen[2] / 1e9

    @property
    def activity(self) -> str:
        if self.error:
            return "unreadable"
        return ("working" if self.working else "idle") if self.live else HOSTS[self.header.host].reader.not_live

    @property
    def percent(self) -> int | None:
        return round(100 * self.used / self.window) if self.used is not None and self.window else None


def searched_folders() -> list[Path]:
    return list(dict.fromkeys(root for reader in READERS for root in reader.roots()))


def _discover(reader: Reader, failures: dict[str, str]) -> Iterator[Path]:
    def note(error: OSError) -> None:
        failures.setdefault(os.fsdecode(error.filename or reader.title), error.strerror or str(error))

    for root in reader.roots():
        try:
            with os.scandir(root) as entries:  # a glob would pass over these in silence
                closed = (entry for entry in entries if entry.is_dir() and not os.access(entry, os.R_OK | os.X_OK))
                failures.update((entry.path, "Permission denied") for entry in closed)
        except FileNotFoundError:
            pass
        except OSError as error:
            note(error)
    try:
        yield from reader.discover()
    except OSError as error:
        note(error)


def discover(warnings: list[str] | None = None) -> list[Path]:
    """Every log that can be found. A folder that cannot be read adds a warning."""
    failures: dict[str, str] = {}
    paths = list(dict.fromkeys(path for reader in READERS for path in _discover(reader, failures)))
    if warnings is not None:
        warnings += (f"cannot look for sessions in {place}: {why}" for place, why in failures.items())
    return paths


def nest(summaries: Iterable[SessionSummary]) -> list[SessionSummary]:
    """Keep the order, but with each subagent under its parent."""
    summaries = list(summaries)
    known = {(summary.header.host, summary.header.id) for summary in summaries}
    children: dict[tuple[str, str] | None, list[SessionSummary]] = {}
    for summary in summaries:
        parent = (summary.header.host, summary.header.parent)
        children.setdefault(parent if summary.header.subagent and parent in known else None, []).append(summary)
    nested: list[SessionSummary] = []
    while children:  # more than once only if parents form a circle
        stack = [(0, summary) for summary in reversed(children.pop(None if None in children else next(iter(children))))]
        while stack:
            depth, summary = stack.pop()
            nested.append(replace(summary, depth=depth))
            stack += [
                (depth + 1, child) for child in reversed(children.pop((summary.header.host, summary.header.id), []))
            ]
    return nested


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


class Catalog:
    """The sessions of every host. `also` is a log to list although it lies outside every host's folder."""

    def __init__(self, config_file: ConfigFile, override: int | None = None, also: Path | None = None) -> None:
        self._config_file, self._override, self._also = config_file, override, [also] if also else []
        self._identity = repr(("summaries", config_file.current(), override, searched_folders()))
        self._known = {summary.location: summary for summary in cache.load(self._identity, list[SessionSummary]) or []}
        self._open: dict[bytes, Log] = {}
        self._unsaved = self._swept = False
        self.warnings: list[str] = []
        """What the last survey could not look into."""

    def survey(self) -> list[SessionSummary]:
        """Every session, live ones first and then the newest, from headers and what is remembered."""
        found: dict[bytes, SessionSummary] = {}
        warnings: list[str] = []
        for path in (*discover(warnings), *self._also):
            if summary := self._header(path, location := os.fsencode(path)):
                found[location] = summary
        live: set[bytes] = set()
        for reader in READERS:
            live.update(map(os.fsencode, reader.live([g.path for g in found.values() if g.header.host == reader.name])))
        if not self._swept or not self._known.keys() <= found.keys():
            self._unsaved |= cache.sweep(found)
        self._known, self._swept, self.warnings = found, True, warnings
        self._open = {location: log for location, log in self._open.items() if location in live}
        summaries = (replace(summary, live=location in live) for location, summary in found.items())
        return sorted(summaries, key=lambda summary: (not summary.live, -summary.modified))

    def _header(self, path: Path, location: bytes) -> SessionSummary | None:
        try:
            seen, known = signature(path), self._known.get(location)
        except OSError:
            return None
        if known and known.seen == seen and not known.error:
            return known
        try:
            header = identify(open_source(path), READERS)[1]
        except FileNotFoundError:
            return None
        except (OSError, BadInput) as error:
            why = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
            unreadable = SessionSummary(location, seen, Header("?", path.parent.name), measured=True, error=why)
            return None if why.startswith("not a session log") else unreadable
        self._unsaved = True
        if known and not known.error:
            return replace(known, seen=seen, header=header, measured=False)
        return SessionSummary(location, seen, header)

    def recheck(self, summary: SessionSummary) -> SessionSummary:
        """Cheaper than a survey: has this one log changed?"""
        fresh = self._header(summary.path, summary.location) or summary
        return replace(fresh, live=summary.live)

    def measure(self, summary: SessionSummary) -> SessionSummary:
        """Read the log, or what is new in it."""
        if summary.measured:
            return summary
        try:
            log = (
                self._open[summary.location].refresh()[0] if summary.location in self._open else open_log(summary.path)
            )
        except BadInput as error:
            return replace(summary, measured=True, error=str(error))
        if summary.live:
            self._open[summary.location] = log
        session, opened = log.session, open_session(log, self._config_file, self._override)
        opened.reported = channel_of(opened).state(True).reported if summary.live else None
        meter = opened.gauge().meter(session.last_row, session.surface)
        self._known[summary.location] = measured = replace(
            summary,
            measured=True,
            title=_storable(title_of(log)),
            working=log.activity(summary.live) == "working",
            used=meter.used,
            window=meter.scale.window,
            assumed=meter.scale.window_origin == "assumed",
            budget_percent=meter.budget_percent,
            number=len(session.windows),
            unknown=session.unknown.copy(),
        )
        self._unsaved = True
        return measured

    def unknown_rows(self) -> dict[str, Counter[str]]:
        """By host, the types of row that are not known in its newest sessions. A large one is not read for this."""
        by_host: dict[str, list[SessionSummary]] = {}
        for summary in self.survey():
            if summary.measured or summary.seen[1] <= _QUICK_BYTES:
                by_host.setdefault(summary.header.host, []).append(summary)
        counts = {
            host: sum((Counter(self.measure(summary).unknown) for summary in summaries[:_RECENT]), Counter[str]())
            for host, summaries in by_host.items()
        }
        return {host: found for host, found in counts.items() if found}

    def save(self) -> None:
        if self._unsaved:
            summaries = list(self._known.values())
            cache.save(self._identity, summaries, (summary.path for summary in summaries))
            self._unsaved = False
