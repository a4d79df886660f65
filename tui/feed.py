"""The thread between a log and its screen. Wake-ups that come while it is busy merge into one."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..engine.config import ConfigFile
from ..engine.control.channel import ChannelState
from ..engine.errors import BadInput
from ..engine.follower import Follower
from ..engine.log import Log
from ..engine.session import Anchor
from ..engine.snapshot import Snapshot, WindowView, shadowed_runs, take, tokens_after
from ..engine.text import plural, short
from ..engine.tokens import tokenizer
from ..engine.watch import Watch
from ..widgets.entries import Event, Ledger
from .view import Reading, Scope, describe_row, listed_rows, preview, read

_LOOK_SECONDS = 1
_FIRST_PAINT_SECONDS = 0.04
_COUNTING_SECONDS = 0.02
_IN_VIEW_SECONDS, _MARGIN_SECONDS = 0.03, 0.003
_CALM_INTERVAL, _FLOOD_INTERVAL, _FLOOD_AND_KEYS_INTERVAL = 0.04, 0.12, 0.25
"""A busy log is redrawn no more often than this, so that keys keep their turn."""
_FLOOD_UPDATES = 4
_MARGIN = 16


class Want(Struct, frozen=True):
    log: Log | None = None
    """The log that its rows refer to. They mean nothing in one that was read afresh."""
    scope: Scope = Scope()
    follow: bool = True
    row: int | None = None
    """The row to read, when not following."""
    seek: int = 0
    """Raised by the screen when the cursor should be put on `row`, or on the first line."""
    top: int = 0
    height: int = 40
    width: int = 80
    anchors_top: int | None = None


class Alert(Struct, frozen=True):
    message: str
    serious: bool = False


class Update(Struct, frozen=True):
    want: Want
    log: Log
    snapshot: Snapshot
    control: ChannelState
    rows: Sequence[int]
    title: str
    cursor: int | None
    events: dict[int, Event]
    ledger: dict[int, Ledger]
    reading: Reading | None
    troubles: list[str]
    alerts: list[Alert]


class _Stopped(Exception):
    pass


class Feed:
    """`post` gets an Update, the fraction loaded, or the error that kept the log from opening."""

    def __init__(
        self,
        path: Path,
        config_file: ConfigFile,
        override: int | None,
        post: Callable[[Update | float | BadInput], object],
    ) -> None:
        self.follower: Follower
        self.want, self.last_key = Want(), 0.0
        self._opening, self._post = (path, config_file, override), post
        self._wake, self._asked, self._stopping = threading.Event(), threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="feed")
        self._last: Update | None = None
        self._live, self._control, self._looked, self._trouble = False, ChannelState(""), 0.0, ""
        self._closed: tuple[object, list[WindowView]] = (None, [])
        self._reading: tuple[object, Reading | None] = (None, None)
        self._moment: object = None
        self._previews: dict[int, str] = {}
        self._announced: tuple[int, set[int], int] | None = None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def wake(self) -> None:
        self._wake.set()

    def ask(self, want: Want) -> None:
        self.want = want
        self._asked.set()
        self._wake.set()

    def poke(self) -> None:
        """Look at everything again now."""
        self._looked = 0
        self._wake.set()

    def _progress(self, fraction: float) -> None:
        if self._stopping:
            raise _Stopped
        if fraction < 1:
            self._post(fraction)

    def _run(self) -> None:
        path, config_file, override = self._opening
        try:
            self.follower = Follower(Log.open(path, self._progress), config_file, override)
            self._publish(self._look())
            self._follow()
        except _Stopped:
            pass
        except Exception as error:
            self._post(error if isinstance(error, BadInput) else BadInput(f"{path}: ctxtop failed on it: {error!r}"))

    def _follow(self) -> None:
        time.sleep(_FIRST_PAINT_SECONDS)  # the imports behind the next two lines would hold up the first full screen
        watch = Watch(self.follower.log.source.path, self._wake.set)
        tokenizer.load()
        busy, seen = 0, None
        try:
            while not self._stopping and threading.main_thread().is_alive():
                woken = self._wake.wait(_LOOK_SECONDS)
                self._wake.clear()
                asked, began = self._asked.is_set(), time.monotonic()
                self._asked.clear()
                with self.follower.lock:
                    alerts = self._look(hurried=asked)
                    before, seen = seen, self._seen()
                    if changed := woken or seen != before:
                        self._publish(alerts)
                if watch.folder != self.follower.log.source.path.resolve().parent:
                    watch.close()
                    watch = Watch(self.follower.log.source.path, self._wake.set)
                busy = busy + 1 if self._rest(began, busy) else 0
                if changed and not self._asked.is_set():  # after the rest, in which the screen has been painted
                    with self.follower.lock:
                        self._count()
        finally:
            watch.close()
            self.follower.log.save()

    def _rest(self, began: float, busy: int) -> bool:
        """Hold the next update back unless the operator asks for it. True if one is due already."""
        flooded = _FLOOD_AND_KEYS_INTERVAL if began - self.last_key < 1 else _FLOOD_INTERVAL
        interval = flooded if busy >= _FLOOD_UPDATES else _CALM_INTERVAL
        self._asked.wait(began + interval - time.monotonic())
        return self._wake.is_set() and not self._asked.is_set()

    def _seen(self) -> object:
        """All that can change an update without anyone waking us."""
        follower, log = self.follower, self.follower.log
        config = (follower.config_file.current(), follower.config_file.error)
        return (
            log,
            log.end_of(),
            log.problems(self._live),
            self._live,
            self._control,
            self._trouble,
            config,
            tokenizer.ready,
        )

    def _look(self, *, hurried: bool = False) -> list[Alert]:
        """Looking at the host's locks can take a dozen milliseconds, so it is put off while a key is waiting."""
        follower, thorough = self.follower, time.monotonic() - self._looked >= _LOOK_SECONDS * (3 if hurried else 1)
        if thorough or not self._trouble:
            try:
                follower.refresh(self._progress, relocate=thorough)
                self._trouble = ""
            except BadInput as error:
                gone = not follower.log.source.path.exists()
                self._trouble = f"{'The log was deleted' if gone else error}. This is how it last stood."
        log = follower.log
        if thorough:
            self._looked, self._live = time.monotonic(), follower.is_live()
            self._control = log.host.channel(log).state(self._live)
            follower.policy = self._control.policy
        if self._last and self._last.log is not log:
            self._announced = None
            return [Alert(f"{follower.reloaded}, and was read afresh.", True)]
        return []

    def _count(self) -> None:
        """Count tokens between updates: the lines on screen until a key comes, then a slice of the surface."""
        sizes, last = self.follower.sizes, self._last
        if last and last.log is sizes.log:
            lines = [row for row in self._previews if last.events[row].state != "log-only"]
            sizes.count(takewhile(lambda _: not self._asked.is_set(), lines), 5 * _COUNTING_SECONDS)
            finished = sizes.count_surface(last.snapshot.surface, _COUNTING_SECONDS)
            changed = sizes.composition(last.snapshot.surface, last.snapshot.row) != last.snapshot.composition
            if changed:
                self._moment = None
            if changed or not finished or any(sizes.of(row) != last.events[row].tokens for row in lines):
                self._wake.set()

    def _news(self) -> Iterator[Alert]:
        """Once a window, merged on a jump, and nothing for what happened before we looked."""
        gauge, session = self.follower.gauge(), self.follower.log.session
        window = session.windows[-1]
        crossed, settled = set(gauge.crossed(window)), len(session.anchors)
        settled -= bool(settled and session.anchors[-1].status == "open")
        number, told, seen = self._announced or (window.number, crossed, settled)
        told = told if number == window.number else set[int]()
        self._announced = (window.number, told | crossed, settled)
        for anchor in session.anchors[seen:settled][-3:]:
            if anchor.label:
                hid = plural(len(anchor.shadowed), "message")
                yield Alert(
                    f"{anchor.label}: {anchor.kind} hid {hid}. Press l to see what was lost.",
                    anchor.trigger != "operator",
                )
            elif anchor.status == "failed":
                yield Alert(f"A {anchor.kind} attempt failed: {anchor.error}")
        if fresh := crossed - told:
            left = gauge.meter(session.last_row, []).left
            yield Alert(
                f"Window {window.number} has used {max(fresh)}% of its budget; {short(left)} to the reset.",
                max(fresh) >= 75,
            )

    def _snapshot(self, at: int | None) -> Snapshot:
        """Taken anew only if something changed, because most keys change nothing in it."""
        follower = self.follower
        if self._last and follower.log is self._last.log and at is None:
            follower.sizes.count(follower.log.session.surface[-4:])
        moment = (self._seen(), at, follower.sizes.exact)
        if self._last and moment == self._moment:
            return self._last.snapshot
        gauge, self._moment = follower.gauge(), moment
        basis = (follower.log, gauge.config, gauge.policy, gauge.size(follower.log.session.last_row))
        if basis != self._closed[0]:
            self._closed = (basis, [])
        return take(gauge, follower.sizes, self._live, at, self._closed[1])

    def _read(self, row: int | None, want: Want) -> Reading | None:
        follower, session = self.follower, self.follower.log.session
        query = want.scope.query
        key = (follower.log, row, row is not None and session.describe(row), want.width, query, tokenizer.ready)
        if key != self._reading[0]:
            self._reading = (key, None if row is None else read(follower, row, want.width, query))
        return self._reading[1]

    def _publish(self, alerts: list[Alert]) -> None:
        follower, want, last = self.follower, self.want, self._last
        log = follower.log
        if want.log not in (None, log):
            want = replace(want, log=log, scope=Scope(), follow=True, row=None)
        snapshot = self._snapshot(want.scope.at)
        rows = listed_rows(follower, want.scope, snapshot)
        cursor, row, top = None, want.row, want.top
        if want.follow:
            cursor = len(rows) - 1
        elif row is None or not last or want.seek != last.want.seek:
            cursor = rows.index(row) if row is not None and row in rows else 0
        if cursor is not None:
            row, top = rows[cursor] if rows else None, cursor - want.height * (2 if want.follow else 1) // 2
        places = range(len(rows))[max(0, top - _MARGIN) : max(0, top) + want.height + _MARGIN]
        middle = min(max(0, top), len(rows) - want.height) + want.height // 2
        near = [rows[at] for at in sorted(places, key=lambda at: abs(at - middle))]
        first = len(snapshot.anchors) - _MARGIN if want.anchors_top is None else want.anchors_top - _MARGIN // 2
        anchors = enumerate(snapshot.anchors[max(0, first) :][: 2 * _MARGIN], max(0, first))
        config = follower.config_file  # its whole path would push the reason off a narrow screen
        bad_config = config.error.replace(str(config.path), config.path.name, 1)
        troubles = [self._trouble, bad_config, self._control.detail * self._control.alarming]
        update = Update(
            want,
            log,
            snapshot,
            self._control,
            rows,
            want.scope.title(snapshot, len(rows)),
            cursor,
            self._events(near, want),
            {at: self._ledger(at, each) for at, each in anchors},
            self._read(row, want),
            list(filter(None, troubles)),
            [*alerts, *self._news()],
        )
        if update != last:
            self._last = update
            self._post(update)

    def _events(self, rows: list[int], want: Want) -> dict[int, Event]:
        """The history's lines, those in view first. What there is no time to read follows later."""
        follower, log, began = self.follower, self.follower.log, time.monotonic()
        known = self._previews if self._last and self._last.log is log else {}
        self._previews = {row: known[row] for row in rows if row in known}
        for rank, row in enumerate(rows):
            seconds = _IN_VIEW_SECONDS if rank <= want.height + 1 else _MARGIN_SECONDS
            if row not in self._previews and time.monotonic() - began < seconds:
                self._previews[row] = preview(log, row)
        if len(self._previews) < len(rows):
            self._wake.set()
        return {row: describe_row(follower, row, want.scope, self._previews.get(row)) for row in rows}

    def _ledger(self, index: int, anchor: Anchor) -> Ledger:
        last, session = self._last, self.follower.log.session
        known = last.ledger.get(index) if last and last.log is self.follower.log else None
        runs = known.runs if known and known.runs else shadowed_runs(session, anchor.shadowed)
        return Ledger(copy(anchor), runs, tokens_after(session, anchor))
