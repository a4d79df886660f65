"""The catalog: a summary of every session, remembered and kept up to date."""

import os
import time
from collections import Counter
from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from pathlib import Path

from msgspec.msgpack import encode
from msgspec.structs import replace

from ..control.config_file import ConfigFile
from ..control.open_session import OpenSession
from ..model.anchors import Limits
from ..model.errors import BadInput
from ..model.session import Header
from ..reading.actions import title_of
from ..reading.identify import identify, open_source
from ..recall.attention import standing_of, turn_of
from ..storage import cache, record_file
from ..storage.fingerprint import signature
from ..storage.limits import MIB
from .discovery import discover, searched_folders
from .registry import HOSTS, READERS, channel_of, open_log, open_session
from .sharing import shared_out
from .summary import SessionSummary, path_at

_RECENT = 10
_QUICK_BYTES = 16 * MIB
_FEW_SETTINGS, _SETTINGS_SECONDS = 30, 60
"""With more sets of a host's settings than this to look up, those of quiet sessions are looked up only this often."""


def _settings(summary: SessionSummary) -> str:
    reader, about = HOSTS[summary.header.host].reader, (summary.path, summary.header, summary.limits)
    return repr((reader.own_window(*about), reader.own_trigger(*about, summary.window or 1)))


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _measured(summary: SessionSummary, opened: OpenSession) -> SessionSummary:
    log, session = opened.log, opened.log.session
    meter = opened.gauge().meter(session.last_row, session.surface)
    limits = session.limits_at(session.last_row)
    measured = replace(
        summary,
        measured=True,
        title=_storable(title_of(log)),
        turn=turn_of(log, summary.live),
        standing=standing_of(log, summary.live),
        used=meter.used,
        window=meter.scale.window,
        assumed=meter.scale.window_origin == "assumed",
        budget_percent=meter.budget_percent,
        number=len(session.windows),
        unknown=session.unknown.copy(),
        limits=Limits(provider=limits.provider, model=limits.model, window=limits.window, output=limits.output),
    )
    return replace(measured, settings=_settings(measured))


def _read_quiet(summary: SessionSummary, config_file: ConfigFile, override: int | None) -> SessionSummary:
    """Of a session that is not live, perhaps in a helper process."""
    try:
        opened = open_session(open_log(summary.path), config_file, override)
    except BadInput as error:
        return replace(summary, measured=True, error=str(error))
    return _measured(summary, opened)


def _sweep_records(known: Collection[SessionSummary]) -> None:
    for reader in READERS:
        if reader.records_beside:
            own = [each for each in known if each.header.host == reader.name]
            record_file.sweep(reader.name, (each.path for each in own), {g.header.parent for g in own}, reader.current)


class Catalog:
    """The sessions of every host. `also` is a log outside every host's folder, to list with its namesakes nearby."""

    def __init__(self, config_file: ConfigFile, override: int | None = None, also: Path | None = None) -> None:
        self._config_file, self._override = config_file, override
        self._also = sorted(map(str, also.parent.parent.glob(f"*/{also.name}"))) if also else []
        self._config = config_file.current()
        self._known = {
            summary.location: summary for summary in cache.load(self._identity(), list[SessionSummary]) or []
        }
        self._open: dict[bytes, OpenSession] = {}
        self._unsaved = self._swept = False
        self._settings_due = 0.0
        self.warnings: list[str] = []
        """What the last survey could not look into."""

    def _identity(self) -> str:
        return repr(("summaries", self._config, self._override, searched_folders()))

    def survey(self) -> list[SessionSummary]:
        """As `find`, but a summary counts as measured only if nothing that it rests on has changed."""
        summaries, config = self.find(), self._config_file.current()
        settings: dict[object, str] = {}
        due, same_config = time.monotonic() >= self._settings_due, config == self._config

        def holds(summary: SessionSummary) -> bool:
            if not due and not summary.live:
                return True
            key = (os.path.dirname(summary.location), summary.header.cwd, encode(summary.limits), summary.window)
            if key not in settings:
                settings[key] = _settings(summary)
            return settings[key] == summary.settings and self._turn_holds(summary)

        for at, summary in enumerate(summaries):
            if summary.measured and not summary.error and not (same_config and holds(summary)):
                summaries[at] = self._known[summary.location] = replace(summary, measured=False)
        if due and len(settings) > _FEW_SETTINGS:
            self._settings_due = time.monotonic() + _SETTINGS_SECONDS
        self._config = config
        return summaries

    def _turn_holds(self, summary: SessionSummary) -> bool:
        """A running host can begin to wait for approval without writing to its log."""
        opened = self._open.get(summary.location)
        return not summary.live or (opened is not None and turn_of(opened.log, True) == summary.turn)

    def _look(self) -> dict[bytes, SessionSummary]:
        warnings: list[str] = []
        locations = map(os.fsencode, (*discover(warnings), *self._also))
        found = {location: summary for location in locations if (summary := self._header(location))}
        if not self._swept or not self._known.keys() <= found.keys():
            self._unsaved |= cache.sweep(found)
            _sweep_records(found.values())
        self._known, self._swept, self.warnings = found, True, warnings
        return found

    def logs(self) -> list[SessionSummary]:
        """Every session, the newest first. Quicker than `find`, as it takes none of them to be live."""
        found = (replace(each, live=False, measured=False) if each.live else each for each in self._look().values())
        return sorted(found, key=lambda summary: -summary.seen[2])

    def find(self) -> list[SessionSummary]:
        """Every session, live ones first and then the newest, from headers and what is remembered."""
        found, live = self._look(), set[Path]()
        for reader in READERS:
            live |= reader.live([each.path for each in found.values() if each.header.host == reader.name])
        self._open = {location: opened for location, opened in self._open.items() if path_at(location) in live}
        for location, summary in found.items():
            if summary.live != (bool(live) and summary.path in live):
                found[location] = replace(summary, live=not summary.live, measured=bool(summary.error))
        return sorted(found.values(), key=lambda summary: (not summary.live, -summary.seen[2]))

    def _header(self, location: bytes) -> SessionSummary | None:
        try:
            seen, known = signature(location), self._known.get(location)
        except OSError:
            return None
        if known and known.seen == seen and not known.error:
            return known
        path = path_at(location)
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
        fresh = self._header(summary.location) or summary
        fresh = replace(fresh, live=summary.live)
        return fresh if fresh.error or self._turn_holds(fresh) else replace(fresh, measured=False)

    def opened(self, summary: SessionSummary) -> OpenSession:
        """The session, read up to date. A live one is kept open."""
        if opened := self._open.get(summary.location):
            opened.refresh()
        else:
            opened = open_session(open_log(summary.path), self._config_file, self._override)
        if summary.live:
            self._open[summary.location] = opened
        opened.reported = channel_of(opened).state(True).reported if summary.live else None
        return opened

    def measure(self, summary: SessionSummary) -> SessionSummary:
        """Read the log, or what is new in it."""
        if summary.measured:
            return summary
        try:
            opened = self.opened(summary)
        except BadInput as error:
            return replace(summary, measured=True, error=str(error))
        return self._keep(_measured(summary, opened))

    def measure_all(self, summaries: Sequence[SessionSummary]) -> Generator[SessionSummary]:
        """As `measure` for each in turn, with helper processes reading ahead."""
        quiet = (each for each in summaries if not each.measured and not each.live)
        jobs = [(each.seen[1], (each, self._config_file, self._override)) for each in quiet]
        with closing(shared_out(_read_quiet, jobs)) as results:
            for each in summaries:
                yield self.measure(each) if each.measured or each.live else self._keep(next(results))

    def _keep(self, measured: SessionSummary) -> SessionSummary:
        if not measured.error:
            self._known[measured.location], self._unsaved = measured, True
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
            cache.save(self._identity(), summaries, (summary.path for summary in summaries))
            self._unsaved = False
