"""What a screen wants to see, and composing it from the log with as little work as the last update allows."""

import time
from collections.abc import Callable, Sequence
from copy import copy
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from ..engine.control.channel import ChannelState
from ..engine.control.open_session import OpenSession
from ..engine.meter.snapshot import Snapshot, WindowView, shadowed_runs, take, tokens_after
from ..engine.meter.tokenizer import tokenizer
from ..engine.model.anchors import Anchor
from ..engine.reading.log import Log
from ..widgets.entries import Event, Ledger
from .alerts import Alert, Announcer
from .view import Reading, Scope, describe_row, listed_rows, preview, read

_MARGIN = 16
_IN_VIEW_SECONDS, _MARGIN_SECONDS = 0.03, 0.003
_COUNTING_LINES_SECONDS, _COUNTING_SURFACE_SECONDS = 0.1, 0.02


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


class Conditions(Struct, frozen=True):
    """What is known of a session besides its log."""

    live: bool = False
    control: ChannelState = ChannelState("")
    trouble: str = ""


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


class Composer:
    """For one reading of a log; a log that is read afresh needs a new one."""

    def __init__(self, opened: OpenSession) -> None:
        self.opened, self.log = opened, opened.log
        self.unfinished = False
        """Whether the last update has lines that there was no time to read."""
        self._last: Update | None = None
        self._announcer = Announcer()
        self._moment: object = None
        self._closed: tuple[object, list[WindowView]] = (None, [])
        self._previews: dict[int, str] = {}
        self._reading: tuple[object, Reading | None] = (None, None)

    def inputs(self, conditions: Conditions) -> object:
        """All that can change an update besides what is wanted."""
        config_file, log = self.opened.config_file, self.log
        config = (config_file.current(), config_file.error)
        return log, log.end_of(), log.problems(conditions.live), conditions, config, tokenizer.ready

    def compose(self, want: Want, conditions: Conditions, alerts: list[Alert]) -> Update | None:
        """None if it would be the same as the last."""
        opened, last, control = self.opened, self._last, conditions.control
        if want.log not in (None, self.log):
            want = replace(want, log=self.log, scope=Scope(), follow=True, row=None)
        snapshot = self._snapshot(want.scope.at, conditions)
        rows = listed_rows(opened, want.scope, snapshot)
        cursor, row, top = None, want.row, want.top
        if want.follow:
            cursor = len(rows) - 1
        elif row is None or not last or want.seek != last.want.seek:
            cursor = rows.index(row) if row is not None and row in rows else 0
        if cursor is not None:
            row, top = rows[cursor] if rows else None, cursor - want.height // 2
        first = len(snapshot.anchors) - _MARGIN if want.anchors_top is None else want.anchors_top - _MARGIN // 2
        anchors = enumerate(snapshot.anchors[max(0, first) :][: 2 * _MARGIN], max(0, first))
        config = opened.config_file  # its whole path would push the reason off a narrow screen
        bad_config = config.error.replace(str(config.path), config.path.name, 1)
        update = Update(
            want,
            self.log,
            snapshot,
            control,
            rows,
            want.scope.title(snapshot, len(rows)),
            cursor,
            self._events(rows, max(0, min(top, len(rows) - want.height)), want),
            {at: self._ledger(at, each) for at, each in anchors},
            self._read(row, want),
            list(filter(None, [conditions.trouble, bad_config, control.detail * control.alarming])),
            [*alerts, *self._announcer.news(opened.gauge())],
        )
        self._last = update
        return None if update == last else update

    def count_tokens(self, interrupted: Callable[[], bool]) -> bool:
        """Those of the lines on screen, then of a slice of the surface. True if another update is due for it."""
        sizes, last = self.opened.sizes, self._last
        if last is None or sizes.log is not self.log:
            return False
        lines = [row for row in self._previews if last.events[row].state != "log-only"]
        sizes.count(takewhile(lambda _: not interrupted(), lines), _COUNTING_LINES_SECONDS)
        finished = sizes.count_surface(last.snapshot.surface, _COUNTING_SURFACE_SECONDS)
        if sizes.composition(last.snapshot.surface, last.snapshot.row) != last.snapshot.composition:
            self._moment = None
            return True
        return not finished or any(sizes.of(row) != last.events[row].tokens for row in lines)

    def _snapshot(self, at: int | None, conditions: Conditions) -> Snapshot:
        """Taken anew only if something changed, because most keys change nothing in it."""
        opened, session = self.opened, self.log.session
        if self._last and at is None:
            opened.sizes.count(session.surface[-4:])
        moment = (self.inputs(conditions), at, opened.sizes.exact)
        if self._last and moment == self._moment:
            return self._last.snapshot
        gauge, self._moment = opened.gauge(), moment
        basis = (gauge.config, gauge.rules, gauge.reported, gauge.size(session.last_row))
        if basis != self._closed[0]:
            self._closed = (basis, [])
        return take(gauge, opened.sizes, conditions.live, at, self._closed[1])

    def _events(self, rows: Sequence[int], top: int, want: Want) -> dict[int, Event]:
        """The history's lines, read from the middle of the pane outwards for as long as there is time."""
        places, middle = range(len(rows))[max(0, top - _MARGIN) : top + want.height + _MARGIN], top + want.height // 2
        near, began = [rows[at] for at in sorted(places, key=lambda at: abs(at - middle))], time.monotonic()
        previews = self._previews = {row: self._previews[row] for row in near if row in self._previews}
        for rank, row in enumerate(near):
            seconds = _IN_VIEW_SECONDS if rank <= want.height else _MARGIN_SECONDS
            if row not in previews and time.monotonic() - began < seconds:
                previews[row] = preview(self.log, row)
        self.unfinished = len(previews) < len(near)
        return {row: describe_row(self.opened, row, want.scope, previews.get(row)) for row in near}

    def _ledger(self, index: int, anchor: Anchor) -> Ledger:
        session, known = self.log.session, self._last.ledger.get(index) if self._last else None
        runs = known.runs if known and known.runs else shadowed_runs(session, anchor.shadowed)
        return Ledger(copy(anchor), runs, tokens_after(session, anchor))

    def _read(self, row: int | None, want: Want) -> Reading | None:
        query = want.scope.query
        key = (row, row is not None and self.log.session.describe(row), want.width, query, tokenizer.ready)
        if key != self._reading[0]:
            self._reading = (key, None if row is None else read(self.opened, row, want.width, query))
        return self._reading[1]
