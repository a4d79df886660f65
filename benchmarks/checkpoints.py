"""Checkpoints and loss reports on real sessions, scored by what the agent did next.

python benchmarks/checkpoints.py FOLDER [--half first|second] [--write FOLDER]

A lead is a file name, an identifier or the start of a command that aimed one of the agent's next 20 calls and that
had come up before the cut. Each log is cut at every compaction, and once two thirds through its longest window. The
checkpoint is made from a copy that ends at the cut. The halves take turns by sorted name within each folder.
"""

import argparse
import gc
import os
import re
import time
from collections import defaultdict
from itertools import groupby, islice, pairwise
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from harness import isolate, table

# isort: split
from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.config import Config
from ctxtop.engine.model.errors import BadInput
from ctxtop.engine.model.table import Fate, Kind
from ctxtop.engine.recall.brief import brief
from ctxtop.engine.recall.checkpoint import Ingredients, compose
from ctxtop.engine.recall.loss import lost_by

CALLS, SCREEN, LEAST_LEADS, WINDOW = 20, 20, 3, 200_000
AIMING = ("file_path", "path", "pattern", "glob", "command", "cmd")
SHELL_WORDS = {"cd", "git", "ls", "cat", "echo", "grep", "rg", "find", "sed", "head", "tail", "rm", "for", "do", "if"}


def leads_in(argument, is_command):
    for word in re.findall(r"(?<![\w.*-])[\w-]{2,}\.[a-z]{1,5}(?![\w(])", argument):
        yield word
    for word in re.findall(r"\b[A-Za-z]\w+\b(?!\.[a-z])", argument, re.ASCII):
        if re.fullmatch(r".[a-z0-9]+([A-Z][a-z0-9]+)+|[^_]{2,}(_[^_]+)+", word):
            yield word
    for command in re.split("&& |; ", argument) if is_command else ():
        start = re.match(r"([a-z][\w-]+)( [a-z][\w:-]+){1,2}", command)
        if start and start[1] not in SHELL_WORDS:
            yield start[0]


def timed(function, *arguments):
    gc.collect()
    gc.freeze()  # what the benchmark itself holds is not charged to the function
    start = time.process_time()
    return function(*arguments), (time.process_time() - start) * 1000


def held(leads, text):
    return sum(lead in text for lead in leads) / len(leads)


class Recorded:
    """One whole log, and what can be measured on it."""

    def __init__(self, path, scratch):
        self.path, self.scratch, self.log = path, scratch, open_log(path)
        self.session = session = self.log.session
        self.rows = [row for row in session.messages if session.fate[row] != Fate.ABANDONED]
        self.texts = {row: self.log.message(row).text for row in self.rows}
        self.calls = [row for row in self.rows if self.is_a(row, Kind.ASSISTANT) and self.log.message(row).calls]

    def is_a(self, row, *kinds):
        return self.session.table.kind[row] in kinds

    def between(self, start, stop):
        return "\n".join(text for row, text in self.texts.items() if start <= row < stop)

    def middle(self):
        edges = [0, *(anchor.start for anchor in self.session.numbered()), self.session.last_row + 1]
        calls = max(([row for row in self.calls if start <= row < stop] for start, stop in pairwise(edges)), key=len)
        if len(calls) < 3 * CALLS:
            return None
        target = calls[len(calls) * 2 // 3]
        return 1 + max(row for row in self.rows if row < target and self.is_a(row, Kind.USER, Kind.RESULT))

    def leads(self, cut):
        past, found = self.between(0, cut), set()
        for row in islice((row for row in self.calls if row >= cut), CALLS):
            for call in self.log.message(row).calls:
                for name in call.arguments.keys() & AIMING:
                    value = call.arguments[name]
                    for argument in value if isinstance(value, list) else [value]:
                        found.update(leads_in(str(argument).partition("\n")[0], name in AIMING[-2:]))
        return {lead for lead in found if lead in past}

    def until(self, cut):
        """The log as it was just before a row."""
        part, path = self.session.table.part, self.scratch / f"{time.monotonic_ns()}.jsonl"
        path.write_bytes(b"".join(self.log.raw(row) + b"\n" for row in range(cut) if not part[row]))
        return open_log(path)

    def score(self, cut, anchor):
        """The figures at one cut, and the texts that they were taken from."""
        log = self.until(cut)
        span = [row for row in log.session.surface if log.session.table.kind[row] != Kind.SYSTEM]
        text, took = timed(compose, Ingredients(log, Config(), "next", span, [], [], WINDOW, WINDOW // 4, {}))
        log.path.unlink()
        scores, texts, leads = (
            {"checkpoint, characters": len(text), "checkpoint, ms": took},
            {"checkpoint": text},
            self.leads(cut),
        )
        counted = len(leads) >= LEAST_LEADS
        if counted:
            scores["leads in the checkpoint"] = held(leads, text)
            scores["leads in a tail as long"] = held(leads, self.between(0, cut)[-len(text) :])
        if anchor:
            fresh = open_log(self.path)
            report, scores["report, ms"] = timed(lost_by, fresh, anchor, SCREEN)
            lines = [
                f"{loss.group} {loss.kind} #{self.session.name(loss.row)} {loss.text}  [{loss.note}]"
                for loss in report.losses
            ]
            texts |= {"report": "\n".join(lines), "brief": brief(fresh, anchor), "summary": report.checkpoint}
            scores |= {"report, lines": len(lines), "brief, characters": len(texts["brief"])}
            summary = "\n".join(self.texts.get(row, "") for row in anchor.checkpoints if self.is_a(row, Kind.SUMMARY))
            if counted and len(summary) > 200:
                scores |= {"leads in the host's summary": held(leads, summary), "summary, characters": len(summary)}
                scores["leads in the summary and brief"] = held(leads, summary + texts["brief"])
            reply = next((row for row in self.rows if row > cut and self.is_a(row, Kind.ASSISTANT)), cut)
            told = self.between(cut, reply)
            if counted and (dropped := {lead for lead in leads if lead not in told}):
                scores["dropped leads in the report"] = held(dropped, "\n".join(loss.text for loss in report.losses))
        return scores, texts

    def cuts(self):
        yield from (("at compactions", anchor.label, anchor.start, anchor) for anchor in self.session.numbered())
        if cut := self.middle():
            yield "in mid-window", "middle", cut, None


def logs_in(folder, half):
    files = sorted(path for path in folder.rglob("*") if re.search(r"\.jsonl(\.zstd?)?$", path.name))
    for _, paths in groupby(sorted(files, key=lambda path: path.parent), lambda path: path.parent):
        yield from list(paths)[{"first": slice(0, None, 2), "second": slice(1, None, 2), None: slice(None)}[half]]


def shown(name, values):
    if not values:
        return ""
    if "leads" in name:
        return f"{mean(values):.0%} of {len(values)} cuts"
    return f"{median(values):,.0f} (most {max(values):,.0f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=("first", "second"))
    parser.add_argument("--write", type=Path, help="keep each checkpoint, report, brief and summary in this folder")
    given, columns = parser.parse_args(), defaultdict(lambda: defaultdict(list))
    os.umask(0o077)
    with TemporaryDirectory() as scratch:
        isolate(Path(scratch, "home"))
        for path in logs_in(given.folder, given.half):
            try:
                recorded = Recorded(path, Path(scratch))
            except BadInput as error:
                print(f"skipped {error}")
                continue
            for place, label, cut, anchor in recorded.cuts():
                scores, texts = recorded.score(cut, anchor)
                for name, value in scores.items():
                    columns[f"{recorded.log.reader.title} {place}"][name].append(value)
                for name, text in texts.items() if given.write else ():
                    given.write.mkdir(parents=True, exist_ok=True)
                    target = given.write / f"{path.parent.name}-{path.name.partition('.')[0]}-{label}-{name}.txt"
                    target.write_text(text, encoding="utf-8", errors="backslashreplace")
    names = sorted(
        {name for column in columns.values() for name in column}, key=lambda name: ("leads" not in name, name)
    )
    heads = sorted(columns)
    table(["", *heads], ([name, *(shown(name, columns[head][name]) for head in heads)] for name in names))


if __name__ == "__main__":
    main()
