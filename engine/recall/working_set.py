"""The working set as a checkpoint gives it: files changed and read, searches, commands and commits."""

from collections.abc import Iterable, Iterator
from itertools import islice

from ..model.quoting import inline
from .wording import fitting, size
from .work import Run, Touch, Work

_COMMAND_CHARS = 130


def ending(work: Work, run: Run) -> str:
    """How a command ended, in no more words than the log bears out."""
    if run.action.outcome == "pending":
        return "no result logged"
    if run.failing:
        how = "failed" if run.action.outcome == "failed" else "printed"
        return f"{how} {inline(run.error or run.last_line, 140)}" if run.error or run.last_line else how
    return f"ok, ending {inline(run.last_line, 70)}" if run.last_line else "ok"


def _split(path: str) -> tuple[str, str]:
    at = max(path.rfind("/"), path.rfind("\\")) + 1
    return path[:at], path[at:]


def _by_folder(files: Iterable[tuple[Touch, str]], room: float) -> tuple[list[str], list[Touch]]:
    """Lines that name each folder once, for as many of these files and their remarks as fit."""
    folders: dict[str, list[str]] = {}
    taken: list[Touch] = []
    for touch, remark in files:
        folder, name = _split(touch.text)
        entry = inline(name) + remark
        if (room := room - size([entry, *([] if folder in folders else [f"- in `{folder}`:"])])) < 0:
            break
        folders.setdefault(folder, []).append(entry)
        taken.append(touch)
    lines = [f"- {f'in {inline(folder)}: ' if folder else ''}{'; '.join(each)}" for folder, each in folders.items()]
    return lines, taken


def _changed(work: Work, room: float) -> Iterator[tuple[Touch, str]]:
    """Every file's name comes before any file's symbols, and the newest have the most."""
    spare = room - sum(size([_split(path)[1]]) + 4 for path in work.changed) * 1.3
    spare = max(spare, room / 3)
    for place, touch in enumerate(work.changed.values()):
        names = fitting(islice(touch.symbols, 8 if place < 3 else 4), min(spare, room / 4)) if spare > 0 else []
        spare -= size(names)
        yield touch, f" #{work.log.session.name(touch.row)}" + (f" ({inline(', '.join(names), 400)})" if names else "")


def _listed(title: str, lines: list[str], left_out: int = 0) -> list[str]:
    return [f"{title}{f' ({left_out} older left out)' if left_out else ''}:", *lines] if lines else []


def working_set(work: Work, room: int) -> tuple[list[str], set[str]]:
    """The lines, and the paths that they name. What one list does not use goes to the next."""
    name = work.log.session.name
    commits = fitting((f"{inline(run.commit, 80)} #{name(run.action.row)}" for run in work.commits[:6]), room * 0.12)
    lines = [f"Commits, newest first: {'; '.join(commits)}"] if commits else []
    share = (room - size(lines)) * 0.45
    files, changed = _by_folder(_changed(work, share), share)
    lines = _listed("Changed, with the names touched", files, len(work.changed) - len(changed)) + lines
    runs = (
        f"- #{name(run.action.row)} {inline(run.text, _COMMAND_CHARS)}: {ending(work, run)}" for run in work.commands
    )
    lines += _listed("Commands, as each last ended", fitting(islice(runs, 10), (room - size(lines)) * 0.45))
    only_read = (touch for path, touch in work.read.items() if path not in work.changed)
    files, read = _by_folder(((touch, f" #{name(touch.row)}") for touch in only_read), (room - size(lines)) * 0.6)
    lines += _listed("Read", files)
    searches = (f"{inline(touch.text, 90)} #{name(touch.row)}" for touch in work.searched.values())
    if found := fitting(islice(searches, 12), room - size(lines) - 4):
        lines.append(f"Searched for: {'; '.join(found)}")
    return lines, {touch.text for touch in (*changed, *read)}
