"""The hook that Codex runs after a compaction, a resume or a fork.

Its arguments are Codex's home, our config, and the seconds that Codex allows it.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ...control.config_file import ConfigFile
from ...control.open_session import OpenSession
from ...reading.log import Log
from ...strategies.choice import guides
from . import layout
from .hooks import HookPort, joined, output, unsent_checkpoint
from .layout import ABILITIES
from .reader import CodexReader, find

_MARGIN_SECONDS = 0.2
"""Codex takes nothing of a hook that it has to end."""


def _texts(home: Path, path: Path, config_file: ConfigFile) -> Iterator[str]:
    """Ever better answers: the pins must not be lost to a brief that takes too long."""
    unread, config = Log(path, [CodexReader()]), config_file.current()
    unsent = layout.unsent_checkpoint(home, unread.header.id)
    if not (unread.records.values or config.brief or guides(config, None, ABILITIES) or unsent.exists()):
        return
    from ...control.carried import Carried
    from ...control.dispatcher import Dispatcher, Event
    from ...control.lineage import Lineage
    from ...control.mailbox import Mailbox
    from ...control.room import Room

    opened = OpenSession(Log.open(path, [unread.reader]), ABILITIES, config_file)
    port = HookPort(opened)
    if checkpoint := unsent_checkpoint(home, opened.log.session):
        yield checkpoint
        return
    if config.brief and (pins := Carried(Room(opened)).due()):
        port.expect(pins.text, pins.record)
        yield pins.text
    dispatcher = Dispatcher(opened, Lineage(opened.log, partial(find, path)), Mailbox(layout.run_folder(home)))
    if additions := dispatcher.handle(Event("compacted"), port).add:
        port.expect((whole := joined(additions)).text, whole.record)
        yield whole.text


def main() -> None:
    import psutil

    event, answers = json.loads(sys.stdin.buffer.read()), [""]
    if path := event.get("transcript_path"):  # a thread that is not saved has none
        texts = _texts(Path(sys.argv[1]), Path(path), ConfigFile(Path(sys.argv[2])))
        (worker := threading.Thread(target=lambda: [answers.append(text) for text in texts], daemon=True)).start()
        worker.join(float(sys.argv[3]) - _MARGIN_SECONDS - (time.time() - psutil.Process().create_time()))
    print(output("SessionStart", answers[-1]), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
