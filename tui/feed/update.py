"""What the feed sends to the screen, and building it with as little work as the last one allows."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from ...engine.control.channel import ChannelState
from ...engine.control.open_session import OpenSession
from ...engine.meter.snapshot import Snapshot, WindowView, remark, shadowed_runs, take, tokens_after
from ...engine.model.abilities import Abilities
from ...engine.model.session import TurnState
from ...engine.recall.attention import Standing, standing_of
from ...widgets.chart import Bar, Plot
from ...widgets.history import HistoryList
from ...widgets.ledgers import AnchorLine, AnchorList
from ..notices import Notice
from .alerts import Announcer
from .article import Article, ArticleBuilder
from .history import HistoryBuilder, listed_rows
from .plot import column_at, columns_of, miss_caption
from .search import RunningSearch
from .spending import Spending, worded
from .view import Scope, View

_ANCHORS_READ = 24


class Conditions(Struct, frozen=True):
    """What is known of a session besides its log."""

    live: bool = False
    control: ChannelState = ChannelState("")
    trouble: str = ""
    turn: TurnState = "finished"
    """A host may tell of a wait that its log does not show."""


class Update(Struct, frozen=True):
    """All that the session screen draws. Nothing in it changes afterwards, or leads back to the log."""

    view: View
    """The one that it answers."""
    snapshot: Snapshot
    """Without its anchors, which the fold goes on changing."""
    control: ChannelState
    abilities: Abilities
    plot: Plot
    anchors: AnchorList
    history: HistoryList
    cursor: int | None
    """Where to put the history's cursor, if anywhere."""
    searching: bool
    article: Article | None
    problems: list[str]
    notices: list[Notice]
    live: bool = False
    standing: Standing = Standing()
    cost: str = ""
    """With its source. Empty until it is known."""


class UpdateBuilder:
    """For one edition of a log; a log that is read afresh needs a new one."""

    def __init__(self, opened: OpenSession, edition: int) -> None:
        self.opened, self.log, self.edition = opened, opened.log, edition
        self._history, self._articles, self._announcer = (
            HistoryBuilder(opened),
            ArticleBuilder(opened),
            Announcer(opened),
        )
        self._spending, self._standing = Spending(opened), Standing()
        self._last: Update | None = None
        self._moment: object = None
        self._announced: object = None
        self._anchor_count = 0
        self._late: list[Notice] = []
        self._closed: tuple[object, list[WindowView]] = (None, [])
        self._columns: tuple[object, list[Bar | str]] = (None, [])

    def inputs(self, conditions: Conditions) -> object:
        """All that can change an update besides the view."""
        config_file, log = self.opened.config_file, self.log
        config = (config_file.current(), config_file.error)
        return self.edition, log.end_of(), log.problems(conditions.live), conditions, config

    def build(
        self, view: View, conditions: Conditions, search: RunningSearch | None, notices: list[Notice]
    ) -> Update | None:
        """None if it would be the same as the last."""
        last, late, self._late = self._last, self._late, []
        if view.edition != self.edition:
            view = replace(view, edition=self.edition, scope=Scope(), follow=True, row=None)
        snapshot = self._snapshot(view.scope.at, conditions)
        rows = listed_rows(self.opened, view.scope, snapshot, search)
        cursor, row, top = None, view.row, view.top
        if view.follow:
            cursor = len(rows) - 1
        elif row is None or not last or view.seek != last.view.seek or not last.history.rows:
            cursor = rows.index(row) if row is not None and row in rows else 0
        if cursor is not None:
            row, top = rows[cursor] if rows else None, cursor - view.height // 2
        self._last = Update(
            view=view,
            snapshot=snapshot,
            control=conditions.control,
            abilities=self.opened.abilities,
            plot=self._plot(snapshot, view),
            anchors=self._anchors(view.anchors_top),
            history=self._history.build(rows, top, view, search),
            cursor=cursor,
            searching=bool(search and search.running),
            article=self._articles.build(row, view),
            problems=self._problems(snapshot, conditions),
            notices=[*notices, *late, *self._news(conditions)],
            live=conditions.live,
            standing=self._standing,
            cost=worded(self._spending.total),
        )
        return None if self._last == last else self._last

    def _news(self, conditions: Conditions) -> list[Notice]:
        """Looking for it is too slow to do at every key."""
        before, self._announced = self._announced, self.inputs(conditions)
        return [] if before == self._announced else list(self._announcer.news())

    def refine(self, interrupted: Callable[[], bool]) -> bool:
        """Do a little of what the last update left for later. True if another one is due."""
        if self._last is None or self.opened.log is not self.log:
            return False
        self._late += filter(None, [self._announcer.dropped_orders()])
        coloured = self._articles.colour(interrupted)
        return self._spending.advance() or coloured or self._history.unfinished or bool(self._late)

    def _snapshot(self, at: int | None, conditions: Conditions) -> Snapshot:
        """Taken anew only if something changed, because most keys change nothing in it."""
        opened, session = self.opened, self.log.session
        moment = (self.inputs(conditions), at)
        if self._last and moment == self._moment:
            return self._last.snapshot
        gauge, self._moment, self._standing = opened.gauge(), moment, standing_of(self.log, conditions.live)
        basis = (gauge.config, gauge.rules, gauge.reported, gauge.size(session.last_row))
        if basis != self._closed[0]:
            self._closed = (basis, [])
        snapshot = take(gauge, opened.sizes, conditions.live, at, self._closed[1])
        self._anchor_count = len(snapshot.anchors)
        return replace(snapshot, anchors=[])

    def _problems(self, snapshot: Snapshot, conditions: Conditions) -> list[str]:
        config, control = self.opened.config_file, conditions.control
        bad_config = config.error.replace(str(config.path), config.path.name, 1)  # or the reason is off a narrow screen
        first = [conditions.trouble, bad_config, control.detail * control.alarming, *control.warnings]
        return [*filter(None, first), *snapshot.warnings, *map(str, snapshot.problems)]

    def _plot(self, snapshot: Snapshot, view: View) -> Plot:
        session, at, misses = self.log.session, view.scope.at, self._spending.misses
        basis = (len(session.steps), session.steps.prompts[-1:], len(session.windows), view.chart_width, misses)
        if basis != self._columns[0]:
            self._columns = (basis, columns_of(session, view.chart_width, misses))
        columns = self._columns[1]
        travelled = None if at is None else column_at(columns, at)
        caption = miss_caption(session, misses, None if travelled is None else columns[travelled])
        return Plot(columns, snapshot.windows[-1].number, travelled, caption)

    def _anchors(self, top: int | None) -> AnchorList:
        count = self._anchor_count
        first = max(0, count - _ANCHORS_READ // 2 if top is None else top - _ANCHORS_READ // 3)
        return AnchorList(count, {at: self._anchor_line(at) for at in range(count)[first : first + _ANCHORS_READ]})

    def _anchor_line(self, index: int) -> AnchorLine:
        session, known = self.log.session, self._last.anchors.lines.get(index) if self._last else None
        anchor = session.anchors[index]
        same = known if known and (known.status, known.messages) == (anchor.status, len(anchor.shadowed)) else None
        return AnchorLine(
            anchor.label or "",
            anchor.kind,
            anchor.status,
            anchor.trigger,
            same.time if same else self.log.message(anchor.row).time,
            len(anchor.shadowed),
            same.runs if same else shadowed_runs(session, anchor.shadowed),
            anchor.before,
            tokens_after(session, anchor),
            remark(anchor),
            anchor.taskless,
        )
