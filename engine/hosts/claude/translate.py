"""Claude Code's facts, in order, as events for the fold."""

from typing import Any

from msgspec import field
from msgspec.structs import asdict

from ...model.fold import Fold
from ...model.record import Record
from ...model.steps import StatedCost
from ...model.table import ORDER_KINDS, Fate, Kind
from ...reading.reader import Translator, UnknownRow, label_of
from ...storage.record_file import digest_of
from .rows import Attached, Billed, Boundary, Cleared, Node, OwnNote, Queued, Reply, Results, Said, Shape, ShapeSizes
from .tools import ASKING, EDITING
from .typing_queue import TypingQueue

_MOST_OVERHEAD = 100_000
"""A first request with more than this unexplained held history that the log lacks, and not only a prompt and tools."""


def request_mark(window: int) -> str:
    """Stands for a text in ctxtop's record file, to tie the operator's request to the /compact that ends a window."""
    return f"the manual compaction of window {window}"


class ClaudeTranslator(Translator):
    """Follows the tree of rows, in which each names its parent."""

    rows: dict[str, int] = field(default_factory=dict[str, int])
    """uuid -> its row if it is a message or an anchor, else that of its nearest such ancestor."""
    trunk: int = -1
    """A parent before this row means a rewind. Parallel tool calls branch too, but only after it."""
    relinked: list[int] = field(default_factory=list[int])
    """Rows that the last anchor preserved. They follow its summary, wherever they lie in the file."""
    boundary: int = -1
    originals: dict[str, int] = field(default_factory=dict[str, int])
    """The uuid of a copy -> the row that it repeats, which stands on the surface in its place."""
    waiting_notes: dict[str, tuple[int, str]] = field(default_factory=dict[str, tuple[int, str]])
    """Digest -> the row of a note of ours that waits for a request, and the uuid that it is to have."""

    reply: str = ""
    stepped: str = ""
    """The last reply that reported a usage."""
    figures: tuple[int, int] = (0, 0)
    """Its prompt and output, which its later rows mostly repeat."""
    calls: dict[str, str] = field(default_factory=dict[str, str])
    """Id -> tool, for the calls of this window."""
    results: dict[str, int] = field(default_factory=dict[str, int])
    early: dict[str, str] = field(default_factory=dict[str, str])
    """Call id -> the uuid of a result that was logged before it."""
    thoughts: list[int] = field(default_factory=list[int])

    prompt: int = -1
    """The prompt that has yet to be answered."""
    trailing: list[int] = field(default_factory=list[int])
    """Attachments that are sent last, after whatever else comes before the next reply."""
    command: str = ""
    """The command in the message before, or whose output that message is."""
    expands: bool = False
    queue: TypingQueue = field(default_factory=TypingQueue)
    attaches: bool = False
    """This version logs attachments, so a typed message may yet get a row of its own."""
    renders: bool = False
    """This version logs every attachment as it was sent."""

    shapes: dict[str, ShapeSizes] = field(default_factory=dict[str, ShapeSizes])
    whole: bool = True
    """The log holds the start of this window."""

    def repeats(self, fact: Any) -> bool:
        return isinstance(fact, Node) and bool(fact.copy)

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        if isinstance(fact, str):  # the whole of a text that was spilled to a file
            if fold.session.fate[row - 1] != Fate.LOG_ONLY:
                fold.unsent(row)
            return
        node: Node = fact
        what = node.what
        if node.uuid in self.rows or (node.sidechain and not fold.session.header.subagent):
            return
        if node.inherited:
            fold.fork(row + 1)
        for name in node.unknown:
            fold.unknown(row, f"block/{label_of(name)}")
        parent = self.rows.get(node.parent)
        if node.uuid:
            if not self.rows and node.parent:
                self.whole = False
            silent = what is None or isinstance(what, UnknownRow)
            self.rows[node.uuid] = parent if silent and parent is not None else row
        if what is None or (node.copy and self._kept(fold, row, node)):
            return
        if type(what) is Reply:  # the two commonest come first, for speed
            self._reply(fold, row, node, parent, what)
        elif type(what) is Results:
            self._results(fold, row, node, what)
        else:
            self._take(fold, row, node, parent)

    def _take(self, fold: Fold, row: int, node: Node, parent: int | None) -> None:
        match what := node.what:
            case Said():
                self._said(fold, row, parent, what)
            case Attached():
                self._attached(fold, row, parent, what)
            case OwnNote():
                self._own_note(fold, row, parent, what)
            case Queued():
                fold.recast(row, Kind.LOG)  # until it turns out to have been sent
                self.queue.change(row, what)
                self._deliver_early(fold, row)
            case Shape(key, sizes):
                if sizes := sizes or self.shapes.get(key):
                    self.shapes[key] = sizes
                    fold.limits(row, system=sizes[0], tools=sizes[1], servers=sizes[2], inferred=False)
            case Billed(usd, tokens):
                fold.state_cost(StatedCost(row, usd, tokens))
            case Boundary():
                self._boundary(fold, row, node.uuid, what)
            case Cleared(calls, saved):
                used = fold.session.readings.at(row)
                cleared = {self.results[call] for call in calls if call in self.results}
                fold.clear(row, cleared, None if used is None else max(0, used - saved))
            case UnknownRow(name):
                fold.unknown(row, name)
            case _:
                fold.holds(row, "name" if what == "custom-title" else "title")

    def _follow(self, fold: Fold, row: int, parent: int | None) -> None:
        """Rewind if this row continues from an earlier point."""
        if parent in self.relinked:
            parent = self.boundary
        if parent is None or parent >= self.trunk:
            return
        kinds = fold.session.table.kind
        # The other results of a parallel call can lie after the one that is named.
        for later in fold.session.messages_in(range(parent + 1, self.trunk)) if kinds[parent] == Kind.RESULT else ():
            if kinds[later] != Kind.RESULT:
                break
            parent = later
        fold.rewind(row, parent)
        self.trunk, self.prompt = row, -1

    def _add(self, fold: Fold, row: int) -> None:
        surface, count = fold.session.surface, len(self.trailing)
        if not count or surface[-count:] != self.trailing:
            self.trailing = []
            return fold.append(row)
        fold.splice(row, len(surface) - count, 0, [row])
        if fold.session.table.kind[row] in ORDER_KINDS:
            fold.order(row)

    def _deliver(self, fold: Fold, row: int) -> None:
        if self.queue.handed_over and (typed := self.queue.deliver()) and not self.renders:
            fold.splice(row, len(fold.session.surface), 0, typed)
            for item in typed:
                fold.recast(item, Kind.USER)
                fold.order(item)

    def _deliver_early(self, fold: Fold, row: int) -> None:
        """Once the last call has its result, since a log may end before the next request."""
        only_queued = self.queue.handed_over and self.whole and not self.attaches
        if only_queued and next(reversed(self.calls), None) in self.results:
            self._deliver(fold, row)

    # The model's messages and their results

    def _reply(self, fold: Fold, row: int, node: Node, parent: int | None, reply: Reply) -> None:
        session = fold.session
        if not reply.id or reply.id != self.reply:
            self._follow(fold, row, parent)
            self._deliver(fold, row)
            self.trunk, self.reply = row, reply.id
        self.prompt, self.command, self.expands = -1, "", False
        if reply.failed:
            fold.unsent(row)
            return fold.turn(row, "failed")
        self.trailing = []
        if self.waiting_notes and reply.usage.prompt:  # a request went without them, so they were lost
            fold.withhold(row, [lost for lost, _ in self.waiting_notes.values()])
            self.waiting_notes = {}
        if reply.usage.prompt:
            self._step(fold, row, reply)
        if self.early:
            self._place(fold, row, reply)
        else:
            fold.append(row)
        self.calls |= reply.calls
        if reply.thinking:
            self.thoughts.append(row)
        if node.copy:
            return
        tools = reply.calls.values()
        if tools:
            if "TodoWrite" in tools:
                fold.holds(row, "todos")
            if "TaskUpdate" in tools:
                fold.holds(row, "todo changes")
            if not EDITING.isdisjoint(tools):
                fold.edited(row)
        if reply.model != "<synthetic>" or session.working:
            fold.turn(row, "finished" if reply.ends else "working" if ASKING.isdisjoint(tools) else "waiting")

    def _place(self, fold: Fold, row: int, reply: Reply) -> None:
        surface = fold.session.surface
        early = [call for call in reply.calls if call in self.early and self.results[call] in surface]
        if not early:
            return fold.append(row)
        results = [self.results[call] for call in early]
        at = min(map(surface.index, results))
        rest = [item for item in surface[at:] if item not in results]
        fold.splice(row, at, len(surface) - at, [*rest, row, *results])
        self.rows.update((self.early.pop(call), row) for call in early)

    def _step(self, fold: Fold, row: int, reply: Reply) -> None:
        session, usage = fold.session, reply.usage
        if reply.id and reply.id == self.stepped:
            if (usage.prompt, usage.output) != self.figures:
                fold.revise_step(usage)
            if usage.prompt != self.figures[0]:
                fold.reading(row, usage.prompt)
            self.figures = usage.prompt, usage.output
            return
        limits = session.limits_at(row)
        if reply.model != limits.model and self.thoughts:
            fold.withhold(row, set(self.thoughts))
            self.thoughts = []
        if (reply.provider, reply.model, reply.window) != (limits.provider, limits.model, limits.window):
            fold.limits(row, provider=reply.provider, model=reply.model, window=reply.window)
        if self.whole and not limits.tools and not self.shapes and session.windows[-1].base is None:
            logged = sum(session.table.tokens[item] for item in session.surface)
            fold.limits(row, tools=max(0, usage.prompt - logged), inferred=True)
        fold.step(row, usage, usage.prompt)
        self.stepped, self.figures = reply.id, (usage.prompt, usage.output)

    def _results(self, fold: Fold, row: int, node: Node, fact: Results) -> None:
        tools = [self.calls.get(call) for call in fact.answers]
        if node.copy and not any(tools):
            return fold.unsent(row)
        self._add(fold, row)
        for call in fact.answers:
            self.results[call] = row
        if not any(tools):
            self.early.update(dict.fromkeys(fact.answers, node.uuid))
        if fact.order_from is not None and (not fact.order_from or fact.order_from in tools):
            fold.order(row)
        if not node.copy:
            if "TaskCreate" in tools:
                fold.holds(row, "todo changes")
            fold.turn(row, "working")
        self._deliver_early(fold, row)

    # Every other message

    def _attached(self, fold: Fold, row: int, parent: int | None, fact: Attached) -> None:
        first, self.attaches = not self.attaches, True
        self.renders |= bool(fact.role)
        if fact.digest is not None and not self.queue.attached(fact.digest) and first:
            return fold.recast(row, Kind.LOG)
        self._follow(fold, row, parent)
        surface = fold.session.surface
        if fact.role == "system":
            fold.append(row)
            self.trailing.append(row)
        elif fact.role == "user" and fact.digest is None and self.prompt in surface:
            fold.splice(row, surface.index(self.prompt), 0, [row])
        else:
            self._add(fold, row)

    def _own_note(self, fold: Fold, row: int, parent: int | None, note: OwnNote) -> None:
        session = fold.session
        self._attached(fold, row, parent, Attached(note.role, None))
        copy, _ = self.waiting_notes.pop(note.digest, (None, ""))
        if copy is not None and session.fate[copy] == Fate.VISIBLE:
            fold.splice(row, session.position(copy), 1, [])
        if note.waits:
            self.waiting_notes[note.digest] = row, note.waits
        fold.delivered(row, note.digest)

    def _said(self, fold: Fold, row: int, parent: int | None, said: Said) -> None:
        session, kind = fold.session, fold.session.table.kind[row]
        if (kind == Kind.SUMMARY or said.sign == "hook") and self._checkpoint(fold, row, said):
            return
        self._follow(fold, row, parent)
        self._deliver(fold, row)
        if said.sign == "meta" and self.command == "/context" and parent is not None:
            fold.withhold(row, [parent])  # this row stands in for the output
        if said.sign == "output" and said.error and self.command == "/compact":
            fold.fail(row, fold.open_anchor(row, f"failed-{session.name(row)}", "manual"), said.error)
        if kind == Kind.USER and not said.directs:
            # A shell command is the user's, but no order to the agent.
            fold.recast(row, Kind.CONTEXT)
        self._add(fold, row)
        if not said.directs:
            fold.recast(row, kind)
        if said.sign == "meta" and self.expands:
            fold.order(row)
        self.command = self.command if said.sign == "output" else said.command
        self.expands = said.sign == "command"
        if said.sign in ("prompt", "command"):
            self.trunk = self.prompt = row
            fold.turn(row, "working")
        elif said.sign == "interruption":
            fold.turn(row, "interrupted")

    # Compaction

    def _checkpoint(self, fold: Fold, row: int, said: Said) -> bool:
        """Whether this is what the last compaction left in place of the history."""
        session, index = fold.session, fold.session.anchor_at(row)
        if index < 0 or not session.anchors[index].number or session.anchors[index].checkpoints:
            return False
        if said.sign == "hook" and session.windows[-1].base is not None:
            return False
        fold.recast(row, Kind.SUMMARY)
        if said.last or said.sign == "hook":
            self._add(fold, row)
        else:
            fold.splice(row, 0, 0, [row])
        fold.describe(index, checkpoints=[row], taskless=False)
        if said.sign == "hook":
            record = fold.delivered(row, said.digest)
            self._caused(fold, index, record)
            if not (record and record.entries and record.cause and not record.cause.reason):  # the model wrote an entry
                fold.describe(index, model="")
        self.boundary = self.trunk = row
        return True

    @staticmethod
    def _caused(fold: Fold, index: int, record: Record | None) -> None:
        if record and record.cause:
            fold.describe(index, **asdict(record.cause))
        if record and record.window:
            fold.describe(index, id=record.window)
            fold.describe_window(-1, id=record.window)

    def _kept(self, fold: Fold, row: int, node: Node) -> bool:
        """A mod's compaction logs again each message that it keeps. True if the first row of it can stand for this."""
        session, what, index = fold.session, node.what, fold.session.anchor_at(row)
        original = self.originals.get(node.copy, self.rows.get(node.copy))
        if original is None or index < 0 or session.fate[original] != Fate.ANCHOR + index:
            return False
        if isinstance(what, Results):
            if not any(call in self.calls for call in what.answers):
                return False
            self.results.update(dict.fromkeys(what.answers, original))
        elif isinstance(what, Reply):
            self.calls.update(what.calls)
            self.thoughts += [original] * what.thinking
        fold.recast(row, Kind.LOG)
        fold.keep(row, index, original)
        self.originals[node.uuid] = original
        self.trunk = row
        return True

    def _boundary(self, fold: Fold, row: int, uuid: str, boundary: Boundary) -> None:
        guess = fold.session.limits_at(row)
        if guess.inferred and guess.tools > _MOST_OVERHEAD and boundary.after:
            fold.limits(row, tools=0)  # the host's own figure is the better, and the next request gives a new guess
        session, limits = fold.session, fold.session.limits_at(row)
        self._deliver(fold, row)
        named = {self.rows.get(preserved) for preserved in boundary.preserved}
        kept = [item for item in session.surface if item in named]
        head, tail = (self.rows.get(end) for end in boundary.segment)
        if not kept and head is not None and tail is not None:
            kept = [
                item for item in session.surface if head <= item <= tail and session.table.kind[item] != Kind.SUMMARY
            ]
        index = fold.open_anchor(row, label_of(uuid), boundary.trigger)
        fold.reset(row, index, kept, None, carries_task=False)
        fold.describe(
            index,
            before=boundary.before or session.anchors[index].before,
            after=boundary.after and boundary.after + limits.system + limits.tools,
            model=limits.model,
        )
        if boundary.trigger == "manual":
            self._caused(fold, index, fold.delivered(row, digest_of(request_mark(len(session.windows) - 1))))
        self.relinked, self.boundary, self.trunk = kept, row, row
        self.prompt, self.reply, self.whole = -1, "", True
        staying = set(kept)
        self.results = {call: item for call, item in self.results.items() if item in staying}
        self.trailing = [item for item in self.trailing if item in staying]
        self.thoughts = [item for item in self.thoughts if item in staying]
        self.calls, self.early = {}, {}
