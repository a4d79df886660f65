"""The session as it will be after a compaction or a rewind that Claude Code has yet to log.

A note rides the first request after either only if it is given before the log shows it. So the rows that are about
to be written are folded into a copy of the session, and the copy is asked what the model lacks.
"""

import json
import uuid
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ...control.open_session import OpenSession
from ...meter.sizes import Sizes
from ...model.fold import Fold
from ...model.message import Json


def compaction_rows(compaction: Json) -> list[Json]:
    """From the mod: the summary's text, whether it is our checkpoint, and the uuids of the messages that stay."""
    kept: list[str] = compaction["kept"]
    segment = {"headUuid": kept[0], "tailUuid": kept[-1]} if kept else {}
    summary = {"rowSource": "hook"} if compaction["isOurs"] else {"isCompactSummary": True}
    return [
        {"type": "system", "subtype": "compact_boundary", "compactMetadata": {"preservedSegment": segment}},
        {"type": "user", "message": {"role": "user", "content": compaction["text"]}, **summary},
    ]


def rewind_rows(parent: str) -> list[Json]:
    return [{"type": "user", "parentUuid": parent, "isMeta": True, "message": {"role": "user", "content": ""}}]


@contextmanager
def foreseen(opened: OpenSession, rows: list[Json]) -> Generator[None]:
    log, sizes = opened.log, opened.sizes
    with TemporaryDirectory(prefix="ctxtop-") as folder:
        path = Path(folder, "ahead.jsonl")
        path.write_text("".join(json.dumps({**row, "uuid": str(uuid.uuid4())}) + "\n" for row in rows))
        opened.log = log.followed_by(path)
        opened.sizes = Sizes(opened.log)
        if rows[-1].get("isCompactSummary"):  # the new window's id is not known yet, so it is announced a step later
            Fold(opened.log.session).describe_window(-1, announced=True)
        try:
            yield
        finally:
            opened.log, opened.sizes = log, sizes
