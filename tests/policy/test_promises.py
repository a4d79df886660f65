"""The promises about orders, pins and quotations, on the demo's host. tests/live takes the same walk on real DSH."""

import json
import os
from itertools import count

import pytest

from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.control.controller import WindowController
from ctxtop.engine.control.mailbox import Mailbox
from ctxtop.engine.hosts.dsh.demo.host import OUTPUT, ScriptedHost, create_log
from ctxtop.engine.hosts.dsh.demo.story import Step
from ctxtop.engine.hosts.dsh.writer import append_rows
from support.common import configure
from support.machine import FORGERY, LARGE, SMALL, Machine, Sent


class DemoHost:
    def __init__(self, home):
        self.home, self.names, self.window, self.child = home / ".dsh", count(), LARGE, None
        self.agent = self.start(create_log(self.home, "first", "/srv/shop"))

    def start(self, path, turns=0):
        agent = ScriptedHost(path, ConfigFile(), Mailbox(self.home / "0"))
        agent.port.turns = turns
        return agent

    @property
    def path(self):
        return self.agent.opened.log.path

    def send(self, operator, request):
        WindowController(self.agent.opened, self.agent.port).carry_out(request)

    def run(self, agent, window, prompts, reads, source=None):
        agent.window, self.limit, log = window, window - OUTPUT, agent.opened.log
        agent.start_turn()
        for number in range(reads + 1):
            name = next(self.names)
            result = (
                "".join(f"FACT-{name}-{line} price = round(quantity * {line}.25, 2)\n" for line in range(110)) + FORGERY
            )
            step = Step("", "", "read", {"file_path": f"part{name}.txt"}, result) if number < reads else Step("", "OK.")
            rows = agent.step(step, prompts[number] if number < len(prompts) else "", source)
            said = [log.message(row).text for row in rows if log.session.role(row) not in ("assistant", "result")]
            yield Sent(said, "\n".join(log.message(row).text for row in rows), log.session.steps.prompts[-1])

    def turn(self, text, reads, steer):
        return self.run(self.agent, self.window, [text, steer or ""], reads)

    def delegate(self, text, reads):
        parent = self.agent.opened.log.header.id
        source = self.child and {"kind": "agent-message", "senderSessionId": parent}
        header = {"parentSession": parent, "origin": "subagent"}
        self.child = self.child or self.start(create_log(self.home, f"child{next(self.names)}", "/srv/shop", **header))
        return self.run(self.child, SMALL, [text], reads, source)

    def fork(self):
        """As DSH does: a copy as far as the end of the last turn."""
        log, self.child = self.agent.opened.log, None
        rows = [json.loads(log.raw(row)) for row in range(log.session.turn.row + 1)]
        end = {"type": "session/end-seed", "seq": len(rows), "time": 1, "data": {"inherited": True}}
        path = create_log(self.home, f"fork{next(self.names)}", "/srv/shop", parentSession=log.header.id, isSeeded=True)
        append_rows(path, [*rows, end])
        self.agent = self.start(path, self.agent.port.turns)

    def switch(self, window):
        self.window = window

    def restart(self):
        self.agent = self.start(self.path, self.agent.port.turns)


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", "4"))))
def test_a_random_walk_keeps_every_promise(home, seed):
    configure(f'strategy = "{["handoff", "index", "notebook"][seed % 3]}"')
    machine = Machine(host := DemoHost(home), seed)
    machine.walk(60)
    assert machine.done["reset"] and machine.done["pin"] and not host.agent.opened.log.session.problems
