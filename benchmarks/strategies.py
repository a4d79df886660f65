"""The four strategies on real DSH: the same scripted sessions, window, trigger and tail.

python benchmarks/strategies.py [--sessions 3]

The agent's actions and every text that a model would write are scripted stand-ins. So this measures what each
mechanism costs and can reach, and not how well a real model summarises or takes notes.
"""

import argparse
import shutil
from itertools import count, pairwise
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

from harness import isolate, table

# isort: split
import logs

from ctxtop.engine.control.recall_tools import History, Read, Recall
from ctxtop.engine.meter.tokenizer import tokenizer
from ctxtop.engine.model.config import Config
from ctxtop.engine.model.text import normal
from support.common import configure
from support.dsh import Rig
from support.model import Reply, call

SETTINGS = "enabled = true\nthresholdTokens = 36000\nretainTokens = 4000\nreminderThresholdTokens = 6000\n"
TASK = "Audit the billing code and list each rounding fault. Never change the ledger schema."
FILES, FILES_A_TURN = 120, 15
STAND_IN_CHARS = 2000
SEARCH_BYTES = 4000


def plant(folder, random):
    """Files of real source, each with one fact that is fixed before the run and occurs nowhere else."""
    facts = {}
    for number in range(FILES):
        label, value = f"finding {number:03} is", f"AUDIT-{random.getrandbits(32):08x}"
        lines = logs.passage(random, 3500)[:7000].split("\n")
        lines.insert(random.randrange(len(lines)), f"# {label} {value}")
        (folder / f"file{number}.py").write_text("\n".join(lines), encoding="utf-8")
        facts[label] = value
    return facts


def stand_in(request):
    """For both the summary and the notebook: the opening words, then whole lines from all over. It knows no fact."""
    lines = [
        line.strip() for line in request.text.split("\n")[:-40] if 15 < len(line.strip()) < 200 and "<" not in line
    ]
    chosen = [line for line in lines if TASK[:20] in line][:1] + Random(len(lines)).sample(lines, min(60, len(lines)))
    return "\n".join(chosen)[:STAND_IN_CHARS]


def play(home, strategy, seed):
    isolate(home)
    configure(f'strategy = "{strategy}"\n{SETTINGS}')
    with Rig(home, home.parent / "native") as rig:
        facts, numbers, model = plant(rig.cwd, Random(seed)), count(), rig.model
        rig.window = 64_000
        rig.install()

        def act(request):
            latest = str(request.messages[-1])
            if "window resets in" in latest and strategy == "notebook":
                return call("context_notes", text=stand_in(request))
            if "window resets in" in latest and strategy == "handoff":
                return call("notes", note=stand_in(request)[:500])
            turn, step = divmod(next(numbers), FILES_A_TURN + 1)
            if step == FILES_A_TURN:
                return Reply("That batch is read.")
            return call("bash", command=f"cat file{turn * FILES_A_TURN + step}.py", description="Read a file")

        model.default, model.summarise = act, lambda request: Reply(stand_in(request))
        dsh = rig.sdk()
        for turn in range(FILES // FILES_A_TURN):
            dsh.run("continue" if turn else TASK)
        dsh.close()
        scores = score(rig.log(), model, facts)
    shutil.rmtree(home)
    return scores


def score(log, model, facts):
    session, recall = log.session, Recall(log, Config(), SEARCH_BYTES)
    anchors = session.numbered()
    rows = {label: next(row for row in session.messages if label in log.message(row).text) for label in facts}
    hidden = {label: value for label, value in facts.items() if session.state(rows[label]) != "visible"}

    def share(holds):
        return mean(value in normal(holds(label)) for label, value in hidden.items())

    def read(seq):
        return Recall(log, Config(), 48_000).read(Read(seqs=[seq]))

    after_resets = [later for earlier, later in pairwise(model.seen()) if later.tokens < earlier.tokens - 5000]
    extra = [request for request in model.requests if request.kind in ("summary", "index")]
    note_steps = sum("notes" in c.tool for row in session.messages for c in log.message(row).calls)
    return {
        "boundaries a session": len(anchors),
        "task in the request after a boundary": mean(TASK in request.text for request in after_resets),
        "hidden facts read by known seq": share(lambda label: read(session.table.seq[rows[label]])),
        "hidden facts found by one search": share(lambda label: recall.history(History(query=label))),
        "tokens of a search result": mean(tokenizer.count(recall.history(History(query=label))) for label in hidden),
        "tokens of the request after a boundary": mean(request.tokens for request in after_resets),
        "model calls at a boundary": len(extra) / len(anchors),
        "tokens sent in those calls": sum(request.tokens for request in extra) / len(anchors),
        "note-taking steps a window": note_steps / len(anchors),
        "control: hidden facts read at a wrong seq": share(lambda label: read(session.table.seq[rows[label]] - 1)),
    }


def shown(name, value):
    return (
        f"{value:.0%}" if "facts" in name or "task" in name else f"{value:,.0f}" if "tokens" in name else f"{value:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=3)
    seeds, strategies = range(parser.parse_args().sessions), ("summary", "index", "notebook", "handoff")
    tokenizer.load(wait=30)
    with TemporaryDirectory() as work:
        runs = [[play(Path(work, "home"), strategy, seed) for seed in seeds] for strategy in strategies]
    rows = ([name, *(shown(name, mean(run[name] for run in column)) for column in runs)] for name in runs[0][0])
    table(["", *(f"`{name}`" for name in strategies)], rows)


if __name__ == "__main__":
    main()
