"""Everything that happens to a window at a safe point: the operator's requests, and our own resets."""

from contextlib import suppress

from msgspec.structs import replace

from ..meter.budget import Budget
from ..meter.tokenizer import tokenizer
from ..model.errors import Refused
from ..model.record import VERSION, Cause, Record
from ..model.session import Session
from ..model.table import Kind
from ..strategies.choice import HANDOFF, STRATEGIES
from ..strategies.strategy import Strategy
from . import drops, notices
from .briefing import awaiting_brief, brief_on
from .carried import Carried
from .open_session import OpenSession
from .plan import Planner
from .port import Addition, Port
from .request import Request, new_id
from .resets import reset, shorten_unread
from .restore import check_fit
from .room import NOTICE_TOKENS, Incoming, Room
from .span import choose_span, history
from .warnings import HELPFUL

_RETRY_GROWTH = 0.05
_LEAST_GROWTH, _LEAST_GAIN = 0.1, 0.05


class WindowController:
    """Decides what is done to one session's window, on any host, and has its port do it."""

    def __init__(self, opened: OpenSession, port: Port) -> None:
        self.opened, self.port = opened, port

    @property
    def session(self) -> Session:
        return self.opened.log.session

    def _planner(self, room: Room, strategy: Strategy, request: Request | None = None) -> Planner:
        names = self.port.tool_names if "tools" in self.opened.abilities else None
        return Planner(
            room, strategy, request.id if request else new_id(), names, request.record.memos if request else ()
        )

    # The operator's requests

    def carry_out(self, request: Request) -> None:
        if request.id in self.session.memory.receipts or request.action == "flush":
            return
        record, room = replace(request.record, request=request.id), Room(self.opened)
        if record.cancels and record.cancels not in dict(drops.queued(self.session)):
            raise Refused(drops.TOO_LATE)
        try:
            if request.action == "store":
                self.port.store(record)
            elif request.action == "restore":
                check_fit(room, addition := Addition(request.text, record, request.media))
                self.port.add(addition)
            else:
                planner = self._planner(room, STRATEGIES[request.strategy], request)
                reset(self.port, planner, self._previewed_span(request), Cause(request.strategy, "operator"), request)
        finally:
            self.opened.refresh(relocate=False)

    def _previewed_span(self, request: Request) -> list[int]:
        session = self.session
        if len(session.windows) != request.window:
            raise Refused(f"T{len(session.windows) - 1} landed after the preview; look at the new window and ask again")
        if "replace" in self.opened.abilities:
            span = choose_span(self.opened.sizes, None)[: len(request.span)]
            # By seq, since one row of the log can hold several messages.
            previewed = [session.newest_copy(session.row_at(seq)) for seq in request.span]
            unchanged = session.seqs(span) == session.seqs(previewed)
        else:  # nothing is kept, so nothing may have arrived
            unchanged = session.seqs(span := history(self.opened.sizes)) == request.span
        if not unchanged:
            raise Refused("the window changed after the preview; ask again")
        return span

    # Our own resets

    def _own_reset(self, planner: Planner, span: list[int], cause: Cause) -> bool:
        room = planner.room
        call = cause.trigger != "overflow" and room.used - room.arriving + NOTICE_TOKENS < room.ceiling
        windows = len(self.session.windows)
        with suppress(Refused):  # the ledger has the reason
            reset(self.port, planner, span, cause, call=call)
        succeeded = len(self.opened.refresh(relocate=False).session.windows) > windows
        self._shorten_unread(room.incoming, succeeded)
        return succeeded

    def _shorten_unread(self, incoming: Incoming, after_reset: bool) -> None:
        if "edit" in self.opened.abilities:
            shorten_unread(self.port, Room(self.opened, incoming), after_reset)
            self.opened.refresh(relocate=False)

    def _just_reset(self) -> bool:
        """Until the model has replied in a window, no usage says how full it is."""
        session = self.session
        if session.windows[-1].base is not None:
            return False
        rows = session.messages_in(session.window_rows(len(session.windows)))
        return not any(session.table.kind[row] == Kind.ASSISTANT for row in rows)

    def _just_failed(self, room: Room) -> bool:
        """Whether our last reset failed on much the same window, and would only fail again."""
        last = self.session.anchors[-1] if self.session.anchors else None
        if last is None or last.status != "failed" or last.trigger != "auto":
            return False
        return (self.session.used or 0) - (last.before or 0) < _RETRY_GROWTH * room.trigger

    def _rescue(self, room: Room, trigger: str) -> bool:
        """Our own pins must never be why a request overflows, so this is done under every strategy."""
        if "replace" not in self.opened.abilities or not Carried(room).overfills():
            return False
        strategy = HANDOFF if self.opened.choice.strategy.calls_model else self.opened.choice.strategy
        rows, span = history(self.opened.sizes), choose_span(self.opened.sizes, None)
        ours = [at + 1 for at, row in enumerate(rows) if row in self.session.memory.messages]
        cause = Cause(strategy.name, trigger, "the pins no longer fit the window")
        return self._own_reset(self._planner(room, strategy), rows[: max([len(span), *ours])], cause)

    def _reset_if_it_helps(self, room: Room, budget: Budget) -> bool:
        """A reset that would leave the window as good as full again waits until the request might not fit."""
        strategy, window = self.opened.choice.strategy, self.session.windows[-1]
        pressing = room.used >= room.safe
        grown = window.number == 1 or room.used - (window.base or 0) >= _LEAST_GROWTH * budget.trigger
        if not pressing and (not grown or room.fixed >= HELPFUL * budget.trigger):
            return True
        planner = self._planner(room, strategy)
        span = planner.span(tail=True, early=False)
        if planner.gain(span) > (_LEAST_GAIN * room.ceiling if pressing else room.used - HELPFUL * budget.trigger):
            return self._own_reset(planner, span, Cause(strategy.name, "auto"))
        self._shorten_unread(room.incoming, False)
        return not pressing or Room(self.opened, room.incoming).used < room.safe

    def before_step(self, incoming: Incoming) -> bool:
        """Reset if it is time. True if the host's own compaction should hold off for this step."""
        if "edit" in self.opened.abilities and drops.apply(self.opened.log, self.port):
            self.opened.refresh(relocate=False)
        session, (strategy, automatic) = self.session, self.opened.choice
        if not automatic and not session.memory.history:
            return False
        tokenizer.load()
        room = Room(self.opened, incoming)
        if room.used >= min(room.trigger, room.safe) and not self._just_failed(room) and self._rescue(room, "auto"):
            return True
        if (budget := room.budget) is None:
            return False
        if asked := session.memory.model_reset:
            planner = self._planner(room, strategy)
            cause = Cause(strategy.name, "model", asked.reason)
            return self._own_reset(planner, planner.span(asked.tail, early=True), cause) or room.used < budget.trigger
        # Straight after a reset there is only our own count. Another is due if the first was made for a larger model.
        if room.used < (room.safe if self._just_reset() else budget.trigger):
            return True
        if notices.reminder_due(session, budget, room.used) and room.used + NOTICE_TOKENS < budget.ceiling:
            return True
        return not self._just_failed(room) and self._reset_if_it_helps(room, budget)

    def after_overflow(self) -> bool:
        """True if the request is worth retrying. If our reset did not help, the host's recovery comes next."""
        room, strategy = Room(self.opened), self.opened.choice.strategy
        if self._rescue(room, "overflow"):
            return True
        if room.budget is None or strategy.hosts_own:
            return False
        planner = self._planner(room, strategy)
        span = planner.span(tail=False, early=False)
        if self._just_reset() and planner.gain(span) <= _LEAST_GAIN * room.ceiling:
            return False
        return self._own_reset(planner, span, Cause(strategy.name, "overflow"))

    def instead_of_hosts_compaction(self, trigger: str) -> bool:
        """The host is about to summarise. True if the chosen strategy has answered that, even with a refusal."""
        strategy, automatic = self.opened.choice
        if strategy.hosts_own or not automatic:
            return False
        planner = self._planner(Room(self.opened), strategy)
        span = planner.span(tail=strategy.keeps_tail, early=trigger == "manual")
        self._own_reset(planner, span, Cause(strategy.name, trigger))
        return True

    # What rides on a request

    def additions(self, incoming: Incoming) -> list[Addition]:
        room, config = Room(self.opened, incoming), self.opened.config
        anchor = awaiting_brief(self.session) if config.brief else None
        found = list(filter(None, [anchor and brief_on(room, anchor), Carried(room).due()]))
        # A notice could wait out the host's compaction, and then be about a window that has ended.
        is_ending = (reported := self.opened.reported) and not reported.holds and room.used >= room.trigger
        if (budget := room.told) and not is_ending:
            tool = self.opened.choice.strategy.notes_tool(config)
            tool, told = (
                self.port.tool_names.get(tool, tool),
                [each.notice for each in incoming.unlogged if each.notice],
            )
            if notice := notices.due(config, self.session, budget, room.used, tool, told):
                found.append(Addition(notice[0], Record(VERSION, notice=notice[1])))
        return found
