"""Everything that happens to a window at a safe point: the operator's requests, and our own resets."""

from typing import NamedTuple

from msgspec.structs import replace

from ..meter.budget import Budget, own_budget
from ..meter.tokenizer import tokenizer
from ..model.errors import Refused
from ..model.record import VERSION, Cause, Record
from ..model.session import Session
from ..model.table import Kind
from ..recall import memory
from ..strategies.choice import STRATEGIES
from ..strategies.strategy import Strategy
from . import notices
from .open_session import OpenSession
from .plan import Planner
from .port import Port
from .request import Request, new_id
from .restore import check_fit
from .span import choose_span, history, hosts_own_span, unread_length

_NOTICE_ROOM = 400
_FITS = 0.9
"""Our count is not the provider's, so a request must stay this far under the ceiling to be sure of fitting."""
_RETRY_GROWTH = 0.05
_LEAST_KEPT_CHARS = 400


class Addition(NamedTuple):
    """A message for the next request."""

    text: str
    record: Record


class Incoming(NamedTuple):
    """What the host knows of the coming request and the log does not."""

    text: str = ""
    window: int | None = None
    output: int | None = None


class WindowController:
    def __init__(self, opened: OpenSession, port: Port) -> None:
        self.opened, self.port = opened, port

    @property
    def session(self) -> Session:
        return self.opened.log.session

    def _planner(self, strategy: Strategy, window_id: str, request: Request | None = None) -> Planner:
        return Planner(self.opened, strategy, window_id, self.port.tool_names, request.record.memos if request else ())

    # The operator's requests

    def carry_out(self, request: Request) -> None:
        if request.id in self.session.memory.receipts or request.action == "flush":
            return
        record = replace(request.record, request=request.id)
        try:
            if request.action == "store":
                self.port.store(record)
            elif request.action == "restore":
                check_fit(self.opened, tokenizer.count(request.text))
                self.port.append(request.text, record)
            else:
                planner = self._planner(STRATEGIES[request.strategy], request.id, request)
                self._reset(planner, self._previewed_span(request), Cause(request.strategy, "operator"), request)
        finally:
            self.opened.refresh(relocate=False)

    def _previewed_span(self, request: Request) -> list[int]:
        session = self.session
        if len(session.windows) != request.window:
            raise Refused(f"T{len(session.windows) - 1} landed after the preview; look at the new window and ask again")
        span = [session.newest_copy(session.row_at(seq)) for seq in request.span]
        if choose_span(self.opened.sizes, None)[: len(span)] != span:
            raise Refused("the window changed after the preview; ask again")
        return span

    # Resets

    def _reset(
        self, planner: Planner, span: list[int], cause: Cause, request: Request | None, call: bool = True
    ) -> None:
        seqs, opening = self.session.seqs(span), Record(VERSION, request.id if request else "", cause=cause)
        if span and planner.strategy.hosts_own and self.port.can_compact(span == hosts_own_span(planner.sizes)):
            self.port.store(opening)
            self.port.compact(seqs)
            return
        self.port.begin(planner.window_id, opening)
        try:
            if not span:
                raise Refused("there is nothing to replace: the model has yet to read all that is in the window")
            if request and request.text:
                draft, called = planner.with_text(replace(request.record, cause=cause), request.text), False
            else:
                reply, missing = planner.strategy.consult(self.port if call else None, planner.config, seqs)
                cause = replace(cause, reason="; ".join(filter(None, [cause.reason, missing])))
                draft, called = planner.draft(span, cause, reply), bool(reply)
            planner.check(span, draft.text)
        except Refused as error:
            self.port.abort(str(error))
            raise
        config = planner.config
        route = (config.static_provider, config.static_model or planner.strategy.name)
        self.port.commit(seqs, draft.text, draft.record, *(("", "") if called else route))

    def _own_reset(self, budget: Budget, cause: Cause, tail: bool, total: int, incoming: int) -> bool:
        planner = self._planner(self.opened.choice.strategy, new_id())
        span = planner.span(tail, early=cause.trigger == "model")
        room_for_call = cause.trigger != "overflow" and total - incoming + _NOTICE_ROOM < budget.ceiling
        try:
            self._reset(planner, span, cause, None, room_for_call)
            succeeded = True
        except Refused:
            succeeded = False
        self.opened.refresh(relocate=False)
        self._shorten_unread(int(budget.ceiling * _FITS) - incoming - _NOTICE_ROOM, succeeded)
        return succeeded

    def _shorten_unread(self, room: int, after_reset: bool) -> None:
        """If the unread step alone overfills the new window, cut its results, largest first."""
        sizes, session = self.opened.sizes, self.session
        rows = history(sizes)
        unread = rows[len(rows) - unread_length(sizes, rows) :]
        # After a failed reset the older messages are the host's to compact, and do not count against the step.
        excess = self._counted() - room - (0 if after_reset else sizes.total(rows[: len(rows) - len(unread)]))
        results = sorted((row for row in unread if session.table.kind[row] == Kind.RESULT), key=sizes.of, reverse=True)
        if excess <= 0 or not results:
            return
        # They are cut well below what would just fit, or the window would open full.
        allowance = max(0, sum(map(sizes.of, results)) - excess) // 2 // len(results)
        tool = self.port.tool_names.get("context_read", "context_read")
        for row in results:
            text, seq = sizes.log.message(row).text, session.table.seq[row]
            keep = max(_LEAST_KEPT_CHARS, len(text) * allowance // sizes.of(row))
            if keep < len(text):
                pointer = f"[Cut to fit the window. The whole result is at seq {seq}; {tool} gives it in pages.]"
                self.port.shorten(seq, f"{text[:keep]}\n{pointer}")
        self.opened.refresh(relocate=False)

    # Steps

    def budget(self, incoming: Incoming) -> Budget | None:
        """None where our resets are off, or cannot work."""
        session, config = self.session, self.opened.config
        size, origin = self.opened.gauge().size(session.last_row)
        window = incoming.window or (None if origin == "assumed" else size)
        if not self.opened.choice.automatic or window is None:
            return None
        tokenizer.load()
        output = session.limits_at(session.last_row).output if incoming.output is None else incoming.output
        try:
            return own_budget(self.opened.choice.strategy, config, window, output, session.windows[-1].base)
        except Refused:
            return None

    def _counted(self) -> int:
        limits = self.session.limits_at(self.session.last_row)
        return limits.tools + limits.system + self.opened.sizes.total(self.session.surface)

    def total(self) -> int:
        """The host's figure, raised where our count of what is new is higher than the host's estimate."""
        session = self.session
        if session.windows[-1].base is None or session.used is None:
            return self._counted()
        fresh = session.messages_in(range(session.steps.rows[-1], len(session.fate)))
        fresh = [row for row in fresh if session.state(row) == "visible"]
        return session.used + max(0, self.opened.sizes.total(fresh) - sum(session.table.tokens[row] for row in fresh))

    def _just_reset(self) -> bool:
        """Until the model has replied in a window, another reset would have nothing new to take."""
        session = self.session
        if session.windows[-1].base is not None:
            return False
        rows = session.messages_in(session.window_rows(len(session.windows)))
        return not any(session.table.kind[row] == Kind.ASSISTANT for row in rows)

    def _just_failed(self, budget: Budget) -> bool:
        """Whether our last reset failed on much the same window, and would only fail again."""
        session = self.session
        last = session.anchors[-1] if session.anchors else None
        if last is None or last.status != "failed" or last.trigger != "auto":
            return False
        return (session.used or 0) - (last.before or 0) < _RETRY_GROWTH * budget.trigger

    def before_step(self, incoming: Incoming) -> bool:
        """Reset if it is time. True if the host's own compaction should hold off for this step."""
        budget, session = self.budget(incoming), self.session
        if budget is None:
            return False
        arriving = tokenizer.count(incoming.text)
        total, strategy = self.total() + arriving, self.opened.choice.strategy.name
        if session.memory.model_reset:
            cause = Cause(strategy, "model", session.memory.model_reset.reason)
            return (
                self._own_reset(budget, cause, session.memory.model_reset.tail, total, arriving)
                or total < budget.trigger
            )
        if total < budget.trigger or self._just_reset():
            return True
        if notices.reminder_due(session, budget, total) and total + _NOTICE_ROOM < budget.ceiling:
            return True
        return not self._just_failed(budget) and self._own_reset(budget, Cause(strategy, "auto"), True, total, arriving)

    def after_overflow(self) -> bool:
        """True if the request is worth retrying. If our reset did not help, the host's recovery comes next."""
        budget, strategy = self.budget(Incoming()), self.opened.choice.strategy.name
        if budget is None or strategy == "summary" or self._just_reset():
            return False
        return self._own_reset(budget, Cause(strategy, "overflow"), False, self.total(), 0)

    def additions(self, incoming: Incoming) -> list[Addition]:
        config, found = self.opened.config, list[Addition]()
        if memos := memory.out_of_sight(self.opened.log, self.opened.choice.automatic):
            text = "\n".join(["<context-memory>", *memory.sections(memos, config), "</context-memory>"])
            found.append(Addition(text, Record(VERSION, carries=[memo.key for memo in memos])))
        if budget := self.budget(incoming):
            total = self.total() + tokenizer.count(incoming.text)
            if notice := notices.due(
                config,
                self.session,
                budget,
                total,
                self.port.tool_names.get(tool := self.opened.choice.strategy.notes_tool(config), tool),
            ):
                found.append(Addition(notice[0], Record(VERSION, notice=notice[1])))
        return found
