"""What the open session's screen notices without a key being pressed."""

import json
import os

from support.app import running
from support.other_logs import ClaudeLog


async def test_a_wait_that_only_the_host_tells_of_is_announced(home):
    made = ClaudeLog()
    made.user("Remove the folder.")
    made.call("call-1")
    path, entry = made.write(home), home / ".claude/sessions/1.json"
    entry.parent.mkdir()

    def host_is(status):
        entry.with_suffix(".new").write_text(json.dumps({"pid": os.getpid(), "sessionId": path.stem, "status": status}))
        entry.with_suffix(".new").replace(entry)

    host_is("busy")
    async with running(path) as app:
        await app.sees("working", "from reported usage")
        host_is("waiting")
        await app.is_told("Waiting")
