"""Finding sessions, and a glance at each."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from .config import Config
from .errors import BadInput, NotFound
from .gauge import Gauge
from .hosts import all_hosts
from .identify import identify, open_source, split_archive
from .log import Log
from .session import Header
from .storage import cache
from .storage.seal import Signature, signature


class Glance(Struct, frozen=True):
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

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.location))

    @property
    def modified(self) -> float:
        return self.seen[2] / 1e9

    @property
    def activity(self) -> str:
        return "unreadable" if self.error else all_hosts()[self.header.host].activity(self.live, self.working)

    @property
    def percent(self) -> int | None:
        return round(100 * self.used / self.window) if self.used is not None and self.window else None


def searched_folders() -> list[Path]:
    return list(dict.fromkeys(root for host in all_hosts().values() for root in host.roots()))


def _discover() -> list[Path]:
    return list(dict.fromkeys(path for host in all_hosts().values() for path in host.discover()))


def nest(glances: Iterable[Glance]) -> list[Glance]:
    """Keep the order, but with each subagent under its parent."""
    glances = list(glances)
    known = {(glance.header.host, glance.header.id) for glance in glances}
    children: dict[tuple[str, str] | None, list[Glance]] = {}
    for glance in glances:
        parent = (glance.header.host, glance.header.parent)
        children.setdefault(parent if glance.header.subagent and parent in known else None, []).append(glance)
    nested: list[Glance] = []
    while children:  # more than once only if parents form a circle
        stack = [(0, glance) for glance in reversed(children.pop(None if None in children else next(iter(children))))]
        while stack:
            depth, glance = stack.pop()
            nested.append(replace(glance, depth=depth))
            stack += [
                (depth + 1, child) for child in reversed(children.pop((glance.header.host, glance.header.id), []))
            ]
    return nested


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


class Catalog:
    """`also` is a log to list although it lies outside every host's folder."""

    def __init__(self, config: Config, override: int | None = None, also: Path | None = None) -> None:
        self._config, self._override, self._also = config, override, [also] if also else []
        self._identity = repr(("glances", config, override, searched_folders()))
        self._known = {glance.location: glance for glance in cache.load(self._identity, list[Glance]) or []}
        self._open: dict[bytes, Log] = {}
        self._unsaved = False

    def survey(self) -> list[Glance]:
        """Every session, live ones first and then the newest, from headers and what is remembered."""
        found: dict[bytes, Glance] = {}
        for path in (*_discover(), *self._also):
            if glance := self._header(path, location := os.fsencode(path)):
                found[location] = glance
        live: set[bytes] = set()
        for host in all_hosts().values():
            live.update(map(os.fsencode, host.live([g.path for g in found.values() if g.header.host == host.name])))
        self._known = found
        self._open = {location: log for location, log in self._open.items() if location in live}
        glances = (replace(glance, live=location in live) for location, glance in found.items())
        return sorted(glances, key=lambda glance: (not glance.live, -glance.modified))

    def _header(self, path: Path, location: bytes) -> Glance | None:
        try:
            seen, known = signature(path), self._known.get(location)
            if known and known.seen == seen:
                return known
            self._unsaved = True
            header = identify(open_source(path))
            return replace(known, seen=seen, header=header, measured=False) if known else Glance(location, seen, header)
        except OSError:
            return None
        except BadInput as error:
            if str(error).startswith("not a session log"):
                return None
            return Glance(location, signature(path), Header("?", path.parent.name), measured=True, error=str(error))

    def recheck(self, glance: Glance) -> Glance:
        """Cheaper than a survey: has this one log changed?"""
        fresh = self._header(glance.path, glance.location) or glance
        return replace(fresh, live=glance.live)

    def measure(self, glance: Glance) -> Glance:
        """Read the log, or what is new in it."""
        if glance.measured:
            return glance
        try:
            log = self._open[glance.location].refresh()[0] if glance.location in self._open else Log.open(glance.path)
        except BadInput as error:
            return replace(glance, measured=True, error=str(error))
        if glance.live:
            self._open[glance.location] = log
        session, policy = log.session, log.host.channel(log).state(True).policy if glance.live else None
        meter = Gauge(session, log.host, self._config, policy, self._override).meter(session.last_row, session.surface)
        self._known[glance.location] = measured = replace(
            glance,
            measured=True,
            title=_storable(log.title()),
            working=session.working,
            used=meter.used,
            window=meter.scale.window,
            assumed=meter.scale.window_origin == "assumed",
            budget_percent=meter.budget_percent,
            number=len(session.windows),
        )
        self._unsaved = True
        return measured

    def save(self) -> None:
        if self._unsaved:
            cache.save(self._identity, list(self._known.values()))
            self._unsaved = False


def here(glances: Iterable[Glance]) -> list[Glance]:
    """The sessions of the current folder, subagents aside."""
    names = {os.path.normcase(name) for name in (os.getcwd(), os.environ.get("PWD", "")) if os.path.isdir(name)}
    names = {name for name in names if os.path.samefile(name, ".")}
    return [g for g in glances if os.path.normcase(g.header.cwd) in names and not g.header.subagent]


def _in_folder(folder: Path) -> Path:
    logs = [path for path in folder.iterdir() if ".jsonl" in path.name and path.is_file()]
    for path in sorted(logs, key=lambda path: path.stat().st_mtime, reverse=True):
        with suppress(BadInput):
            return all_hosts()[identify(open_source(path)).host].current(path)
    if not logs:
        raise BadInput(f"{folder}: this folder holds no session log")
    return logs[0]  # opening it says what is wrong


def _headers(paths: Iterable[Path]) -> Iterator[tuple[Path, Header]]:
    for path in paths:
        with suppress(OSError, BadInput):
            yield path, identify(open_source(path))


def _by_id(prefix: str) -> Path:
    paths = _discover()
    # Hosts put the id in the path, so the other headers need reading only if that finds nothing.
    for candidates in ([path for path in paths if prefix in str(path)], paths):
        found = [(path, header.id) for path, header in _headers(candidates) if header.id.startswith(prefix)]
        found = [match for match in found if match[1] == prefix] or found
        if len(found) == 1:
            return found[0][0]
        if found:
            names = [str(path) if name == prefix else name for path, name in found[:5]]
            raise BadInput(f"{prefix!r} fits {len(found)} sessions: {', '.join(names)}")
    raise NotFound(f"no session or file called {prefix!r}; `ctxtop list` shows the sessions")


def resolve(name: str | None, config: Config) -> Path:
    """A log file, a session folder, an export zip, or an id or its prefix; by default the newest session here."""
    if name is None:
        catalog = Catalog(config)
        sessions = here(catalog.survey())
        catalog.save()
        if not sessions:
            raise NotFound(f"no session has worked in {os.getcwd()}; name one, or see `ctxtop list`")
        return max(sessions, key=lambda glance: glance.modified).path
    path = Path(os.path.expanduser(name))
    try:
        if name and path.is_dir():
            return _in_folder(path)
        if name and split_archive(path)[0].exists():
            return path
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from None
    if not name or os.sep in name or path.suffix in (".jsonl", ".zstd", ".zst", ".zip"):
        raise BadInput(f"{name}: no such file")
    return _by_id(name)
