"""Resets raced against prompts, tool calls, each other and sudden deaths."""

import os
import resource
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from random import Random

import pytest

from ctxtop.engine.catalog.registry import operator_of
from ctxtop.engine.model.errors import Refused
from ctxtop.engine.model.table import Kind
from support.common import CTXTOP, ctxtop, follow, texts, until
from support.dsh import SESSION, TASK, cat
from support.model import Reply

pytestmark = pytest.mark.soak

STRATEGIES = ["handoff"] * 5 + ["notebook", "index", "summary"]


def busy_model(rig, random):
    def step(request):
        calls = [cat(random.randrange(20)).calls[0] for _ in range(random.choice([0, 1, 1, 2, 3]))]
        return Reply("Working.", calls)

    rig.model.default = step


def check_nothing_was_lost_or_repeated(rig, prompts):
    log = rig.log()
    session = log.session
    assert not session.problems
    assert Counter(texts(log, session.orders)) & Counter(prompts) == Counter(prompts)
    assert max(Counter(texts(log, session.orders)).values()) == 1
    assert max(Counter(anchor.id for anchor in session.anchors).values()) == 1
    shadowed = [row for anchor in session.anchors for row in anchor.shadowed]
    assert sorted([*shadowed, *session.surface]) == list(session.messages)
    replies = [row for row in session.messages if session.table.kind[row] == Kind.ASSISTANT]
    for anchor in session.numbered():
        read_up_to = max(row for row in replies if row < anchor.row)
        assert all(row <= read_up_to or session.table.kind[row] == Kind.SUMMARY for row in anchor.shadowed)
    return session


def test_two_hundred_resets_raced_against_a_busy_agent_and_a_second_operator(rig):
    rig.install()
    busy_model(rig, Random(1))
    dsh, prompts, committed, done = rig.sdk(), [TASK], [], threading.Event()
    dsh.run(TASK)

    def operate(seed):
        random, operator = Random(seed), operator_of(follow(rig.path()))
        while len(committed) < 200 and not done.is_set():
            try:
                preview = operator.reset(random.choice(STRATEGIES))
                if not preview.refusal:
                    committed.append(operator.send(preview.request).id)
            except Refused:
                pass

    with ThreadPoolExecutor() as pool:
        operators = [pool.submit(operate, seed) for seed in (1, 2)]
        try:
            while not any(each.done() for each in operators) and len(prompts) < 3000:
                prompts.append(f"Prompt {len(prompts)}.")
                dsh.run(prompts[-1])
        finally:
            done.set()
        for each in operators:
            each.result()
    dsh.close()
    session = check_nothing_was_lost_or_repeated(rig, prompts)
    assert len(committed) >= 200 and sorted(committed) == sorted(anchor.id for anchor in session.numbered())
    rig.assert_resumes()


def test_the_operator_the_child_or_dsh_is_killed_at_a_random_point(rig):
    rig.install()
    random, prompts, numbers = Random(int(os.environ.get("FIRE_SEED", "3"))), [], count()
    rig.model.default = lambda request: cat(random.randrange(20)) if next(numbers) % 6 else Reply("Done.")
    dsh = rig.sdk()
    dsh.run(TASK)
    for round_number, victim in enumerate(["operator", "child", "dsh"] * int(os.environ.get("FIRE_ROUNDS", "4"))):
        rig.wait_for_plugin()
        rig.model.script += [cat(1), cat(2), cat(3)]
        dsh.run(f"Fill {round_number}.")
        prompts.append(f"Fill {round_number}.")
        arguments = ["compact", SESSION, "--strategy", random.choice(STRATEGIES), "--yes"]
        command = subprocess.Popen([*CTXTOP, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        mailbox, child = rig.mailbox().folder, rig.python_child()
        posted = set(os.listdir(mailbox))
        until(lambda: command.poll() is not None or set(os.listdir(mailbox)) - posted)  # noqa: B023
        turn = dsh.send(f"Race {round_number}.")
        threading.Event().wait(random.uniform(0, 0.12))  # the random point
        {"operator": command, "child": child, "dsh": dsh}[victim].kill()
        if victim == "dsh":
            dsh = rig.sdk(resume=True)
        else:
            dsh.wait(turn)
            prompts.append(f"Race {round_number}.")
        assert b"Traceback" not in command.communicate(timeout=60)[1]
    dsh.close()
    assert check_nothing_was_lost_or_repeated(rig, prompts).numbered()
    rig.assert_resumes()


def test_a_full_disk_during_a_stopped_handoff_leaves_the_log_as_it_was(rig):
    dsh = rig.sdk()
    rig.model.script += [cat(0), cat(1)]
    dsh.run(TASK)
    dsh.close()
    before = rig.path().read_bytes()
    for room in (0, 100):
        limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (len(before) + room,) * 2)
        assert "is as it was" in ctxtop("handoff", SESSION, "--yes", status=1, preexec_fn=limit_file_size).err
        assert rig.path().read_bytes() == before
    assert "FACT-0-0" in rig.assert_resumes().text
