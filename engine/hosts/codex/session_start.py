"""The hook that Codex runs after a compaction, a resume or a fork.

Its arguments are Codex's home, our config, and the seconds that Codex allows it. Imports count against those, so
they are made once the clock runs.
"""

import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import layout, pulse
from .layout import ABILITIES

_MARGIN_SECONDS = 0.3
"""For starting and ending. Codex takes nothing of a hook that it has to end."""


def _texts(home: Path, config_path: Path, path: Path, compacted: bool) -> Iterator[str]:
    """Ever better answers: the pins must not be lost to a log or a brief that takes too long."""
    from ...control.config_file import ConfigFile
    from ...reading.log import Log
    from ...strategies.choice import guides
    from .reader import CodexReader, find

    unread, config_file = Log(path, [CodexReader()]), ConfigFile(config_path)
    config, unsent = config_file.current(), layout.unsent_checkpoint(home, unread.header.id)
    if not (unread.records.values or config.brief or guides(config, None, ABILITIES) or unsent.exists()):
        return
    from ...control.carried import Carried
    from ...control.dispatcher import Dispatcher, Event
    from ...control.lineage import Lineage
    from ...control.mailbox import Mailbox
    from ...control.open_session import OpenSession
    from ...control.room import Room
    from ...model.fold import Fold
    from .hooks import HookPort, joined, unsent_checkpoint

    if compacted:  # no pin is in sight, so the records alone say what is due
        while unread.records.next_place() is not None:
            unread.records.fold_next(Fold(unread.session), 0)
        if pins := Carried(Room(blind := OpenSession(unread, ABILITIES, config_file))).due():
            HookPort(blind).expect(pins.text, pins.record)
            yield pins.text
    port = HookPort(opened := OpenSession(Log.open(path, [unread.reader]), ABILITIES, config_file))
    if checkpoint := unsent_checkpoint(home, opened.log.session):
        yield checkpoint
        return
    dispatcher = Dispatcher(opened, Lineage(opened.log, partial(find, path)), Mailbox(layout.run_folder(home)))
    if additions := dispatcher.handle(Event("compacted"), port).add:
        port.expect((whole := joined(additions)).text, whole.record)
        yield whole.text
    else:
        yield ""


def main() -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_IGN)  # the watchdog is for a Python that never gets here
    event, answers = json.loads(sys.stdin.buffer.read()), [""]
    if path := event.get("transcript_path"):  # a thread that is not saved has none
        texts = _texts(Path(sys.argv[1]), Path(sys.argv[2]), Path(path), event.get("source") == "compact")
        (worker := threading.Thread(target=lambda: [answers.append(text) for text in texts], daemon=True)).start()
        worker.join(1 - _MARGIN_SECONDS)
        # The hook of a prompt may follow, and a server that hangs will use up the other second.
        if worker.is_alive() and not pulse.has_stalled(
            layout.run_folder(Path(sys.argv[1])), event.get("session_id", "")
        ):
            worker.join(float(sys.argv[3]) - 1)
    print(layout.hook_output("SessionStart", answers[-1]), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
