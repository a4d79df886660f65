"""The working set as a checkpoint gives it: files changed and read, searches, commands and commits."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from ..model.quoting import inline
from ..model.text import normal
from ..model.tokens import estimate
from . import prose, shell, symbols
from .runs import Run
from .wording import fitting, size, span
from .work import Touch, Work, split_path

_COMMAND_CHARS, _OUTPUT_CHARS = 120, 20_000
_MOST_COMMANDS, _LAST_SEARCHES, _MOST_SEARCHES, _OUTLINED = 5, 4, 20, 14
_IN_USE = 20
"""In steps."""


def _failure(run: Run, tokens: int) -> str:
    """The first error with what follows it, the other errors, and the messages that name a line of a file."""
    output = normal(run.output[-_OUTPUT_CHARS:])
    start = output.find(run.error) if run.error else -1
    if start < 0:
        return f"{run.error} {prose.ends(output, tokens, 0.3)}"
    lines = [prose.head(line, 40) for line in shell.complaints(run.output) if len(line.split()) > 1]
    first = run.error if len(lines) > 3 else prose.head(output[start:], tokens // 3)
    first = prose.head(max(first, run.error, key=len), tokens)
    return " … ".join([first, *fitting((line for line in lines if line not in first), tokens - estimate(first))])


def ending(run: Run, tokens: int = 0) -> str:
    """How a command ended, in no more words than the log bears out. With `tokens`, that much of its output."""
    if run.stopped:
        return "the user stepped in"
    if run.action.outcome == "pending" and not run.error:
        return "no result logged" if run.action.result is None else "not seen to end"
    if run.failing:
        how, line = "failed" if run.action.outcome == "failed" else "printed", run.error or shell.last_line(run.output)
        if not tokens:
            return f"{how} {inline(line, 160)}" if line else how
        text = _failure(run, tokens)
        places = [place for place in shell.places_in(run.output) if place not in text][:4]
        return f"{how} {span(normal(text))}" + (f", also naming {span(', '.join(places))}" if places else "")
    if run.commit:
        return f"made {inline(run.commit, 80)}"
    if run.verdict and not (tokens and run.shows):
        return f"ok, {inline(run.verdict, 70)}"
    worth = tokens and run.output and not run.is_check
    return f"ok, {span(normal(prose.ends(run.output, tokens)))}" if worth else "ok"


def _names(names: list[str]) -> str:
    return f" ({inline(', '.join(names), 500)})" if names else ""


def _by_folder(work: Work, files: Iterable[tuple[Touch, list[str]]], room: float) -> tuple[list[str], int]:
    """Lines that give each folder and name once, and how many files fit. Names take at most half of the room."""
    given: set[str] = set()
    folders: dict[str, tuple[list[str], list[str]]] = {}
    """Each with its entries, and the older files of which only the name is given."""
    for_names, count = room / 2, 0
    for touch, names in files:
        folder, name = split_path(touch.text)
        names = fitting((each for each in names if each not in given), min(for_names, room / 3))
        given.update(names)
        bare = folder in folders and not names
        entry = name if bare else f"{inline(name)} #{work.log.session.name(touch.row)}{_names(names)}"
        if (room := room - size([entry, *([] if folder in folders else [folder])])) < 0:
            break
        for_names, count = for_names - size(names), count + 1
        folders.setdefault(folder, ([], []))[bare].append(entry)
    lines = [
        f"  {f'in {inline(folder)}: ' * bool(folder)}{'; '.join([*entries, *[span(', '.join(bare))] * bool(bare)])}"
        for folder, (entries, bare) in folders.items()
    ]
    return lines, count


def _lasting(work: Work, files: Iterable[Touch]) -> Iterator[Touch]:
    """A scratch file counts only while it is in use."""
    in_use = min((step.row for step in work.steps[:_IN_USE]), default=0)
    return (touch for touch in files if touch.row >= in_use or not work.is_scratch(touch.text))


def _listed(title: str, lines: list[str], left_out: int = 0) -> list[str]:
    return [f"{title}{f', {left_out} more left out' if left_out else ''}:", *lines] if lines else []


def _commands(work: Work, told: Collection[str], room: float) -> list[str]:
    """Those that the last steps gave are not repeated. What does not fit is named by its program and subcommand."""
    name, runs = work.log.session.name, [run for run in work.commands if run.text not in told]

    def line(run: Run) -> str:
        overtaken = ", before later edits" * (run.failing and run.action.row < work.last_edit)
        return f"  #{name(run.action.row)} {inline(run.text, _COMMAND_CHARS)}: {ending(run)}{overtaken}"

    worded = {line(run): run for run in runs[:_MOST_COMMANDS]}
    shown = sorted(fitting(worded, room * 0.75), key=lambda line: -worded[line].action.row)
    given = " ".join([*shown, *(text[:_COMMAND_CHARS] for text in told)])
    others = (
        inline(family, 50) for family, _ in work.families.most_common(20) if " " in family and family not in given
    )
    also = fitting(others, room - size(shown))
    untried = all(run.action.row < work.last_edit for run in islice(work.runs.values(), 1))
    stale = f" (none has run since the edit at #{name(work.last_edit)})" if runs and untried else ""
    return _listed(f"Commands as they last ended{stale}", shown + ([f"  also: {', '.join(also)}"] if also else []))


def _searches(work: Work) -> Iterator[str]:
    """One that shows no new name and no new file is left out. Files that are not listed elsewhere come first."""
    listed = {split_path(path)[1] for path in (*islice(work.changed, 10), *islice(work.read, 10))}
    seen: set[str] = set()
    for place, touch in enumerate(islice(work.searched.values(), _LAST_SEARCHES)):
        hits = sorted(work.hits(touch), key=lambda hit: hit in listed or hit in seen)[: 6 if place < 3 else 2]
        names = set(symbols.NAME.findall(touch.text))
        if names - seen or set(hits) - seen:
            yield f"{inline(touch.text, 120)} #{work.log.session.name(touch.row)}{_names(hits)}"
        seen.update(names, hits)


def _earlier_searches(work: Work, given: str, room: float) -> list[str]:
    """Only the names that they were for, and the files that matched most often."""
    earlier = list(islice(work.searched.values(), _LAST_SEARCHES, _MOST_SEARCHES))
    names = dict.fromkeys(name for touch in earlier for name in symbols.NAME.findall(touch.text) if name not in given)
    hits = Counter(hit for touch in earlier[:8] for hit in work.hits(touch) if hit not in given)
    shown = fitting(names, room * 0.7 - 8)
    files = fitting((hit for hit, _ in hits.most_common(5)), room - 8 - size(shown))
    where = f"Earlier, up to #{work.log.session.name(earlier[0].row)}" if shown else ""
    return [f"{where}: {span(', '.join(shown))}{_names(files)}"] if shown else []


def working_set(work: Work, room: int, told: Collection[str]) -> list[str]:
    """`told` are the commands that are given elsewhere. What one list does not use goes to the next."""
    name = work.log.session.name
    made = (f"{inline(run.commit, 70)} #{name(run.action.row)}" for run in work.commits[:8] if run.text not in told)
    commits = [f"Commits, newest first: {'; '.join(made)}"] if (made := fitting(made, room * 0.12)) else []
    changed = (
        (touch, touch.names(7 if place < 3 else 2)[: 14 if place < 3 else 4])
        for place, touch in enumerate(_lasting(work, work.changed.values()))
    )
    files, count = _by_folder(work, changed, (room - size(commits)) * 0.42)
    lines = _listed("Changed (names touched)", files, len(work.changed) - count) + commits
    lines += _commands(work, told, (room - size(lines)) * 0.38)
    if work.planned:
        touch, checks = work.planned
        if named := fitting((inline(check, 80) for check in checks), (room - size(lines)) / 4):
            lines.append(f"Checks named in {inline(work.label(touch.text))}: {'; '.join(named)}")
    every_read = _lasting(work, chain(work.read.values(), work.read_earlier()))
    only_read = (touch for touch in every_read if touch.text not in work.changed)
    read = (
        (touch, work.outline(touch, place < 3) if place < _OUTLINED else []) for place, touch in enumerate(only_read)
    )
    found = fitting(_searches(work), (room - size(lines)) * 0.3)
    searches = [f"Searched for (files that matched): {'; '.join(found)}"] if found else []
    files, _ = _by_folder(work, read, (room - size([*lines, *searches])) * 0.85 - 12)
    lines += _listed("Read (names defined there)", files) + searches
    return lines + _earlier_searches(work, " ".join(lines), min(room - size(lines), 80)) * bool(found)
