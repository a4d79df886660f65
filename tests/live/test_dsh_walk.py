"""The random walk of tests/support/machine.py on real DSH. WALK_MOVES makes it longer, and WALK_SEED another."""

import os
from itertools import count

import pytest

from support.common import configure, until
from support.dsh import cat
from support.machine import FORGERY, LARGE, SMALL, Machine, Sent
from support.model import Gate, Reply, call, flatten

pytestmark = pytest.mark.soak


class RealHost:
    def __init__(self, rig):
        self.rig, self.names, self.child, self.window = rig, count(), None, LARGE
        self.dsh, self.sessions = rig.web(), []
        rig.model.default = lambda request: Reply("OK.")

    @property
    def path(self):
        return self.rig.path(self.dsh.session)

    def send(self, operator, request):
        operator.send(request)

    def read(self):
        return cat(next(self.names) % 20)

    def sent(self, since, session):
        for request in self.rig.model.seen()[since:]:
            if request.session == session:
                blocks = [
                    block for each in request.messages if each["role"] != "assistant" for block in each["content"]
                ]
                yield Sent(
                    [flatten(block) for block in blocks if block["type"] == "text"], request.text, request.tokens
                )

    def turn(self, text, reads, steer):
        model, since, replies = self.rig.model, len(self.rig.model.seen()), [self.read() for _ in range(reads)]
        self.limit = self.window - self.rig.output
        model.script += [gate := Gate(replies[0]), *replies[1:]] if steer else replies
        turn = self.dsh.send(text)
        if steer:
            gate.wait()
            self.dsh.send(steer, "steer")
            gate.release()
        self.dsh.wait(turn)
        assert not model.script
        return self.sent(since, self.dsh.session)

    def delegate(self, text, reads):
        model, parent, since = self.rig.model, self.dsh.session, len(self.rig.model.seen())
        steps, mark = [self.read() for _ in range(reads)], f"CHILD-DONE-{since}."
        self.limit = LARGE - self.rig.output

        def play(request):
            if request.session == parent:
                return Reply("OK.")
            self.child = request.session
            return steps.pop() if steps else Reply(mark)

        model.default = play
        first = call("subagent", description="Audit", prompt=text)
        model.script.append(call("send_message", agent_id=self.child, message=text) if self.child else first)
        self.dsh.run("Have it audited.")
        until(lambda: any(mark in request.text for request in model.seen()[since:] if request.session == parent), 120)
        until(lambda: not self.rig.log(parent).session.working)
        return self.sent(since, self.child)

    def fork(self):
        self.sessions.append(self.dsh.session)
        self.dsh.session, self.child = self.dsh.rpc("session/fork", sessionId=self.dsh.session)["sessionId"], None
        self.switch(self.window)

    def switch(self, window):
        model, self.window = "small" if window == SMALL else "deepseek-flash", window
        self.dsh.rpc("session/selectModel", sessionId=self.dsh.session, provider="deepseek-official", model=model)

    def restart(self):
        self.dsh.close()
        self.dsh = self.rig.web(resume=True, session=self.dsh.session)


def test_a_random_walk_keeps_every_promise(rig):
    configure('strategy = "handoff"')
    rig.window, rig.models = LARGE, {"small": {"contextWindow": SMALL}}
    for part in rig.cwd.glob("part*.txt"):
        part.write_text(part.read_text("utf-8") + FORGERY, "utf-8")
    rig.install()
    machine = Machine(host := RealHost(rig), int(os.environ.get("WALK_SEED", "1")))
    machine.walk(int(os.environ.get("WALK_MOVES", "20")))
    print(dict(machine.done))
    host.dsh.close()
    for session in (*host.sessions, host.dsh.session):
        rig.assert_resumes(session)
