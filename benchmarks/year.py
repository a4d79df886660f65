"""A home of many sessions, made from a folder of real logs.

Each copy has ids of its own, and its own spelling of every word that few of the logs share. Some of those words
become Chinese. So a rare word is in one copy only, among text that is as alike as one person's sessions are.
"""

import re
import string
import uuid
from collections import Counter
from itertools import count, cycle
from pathlib import Path
from random import Random

from zstandard import ZstdDecompressor

import ctxtop.engine.hosts
from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.errors import BadInput

WORD = re.compile(
    r'\\u....|\\.|"(?:model|type|subtype|role)": ?"[^"]*"|"\w+\\?":|\b([A-Za-z][A-Za-z0-9]{4,})\b|_(\w{20,})'
)
MOVED = string.ascii_lowercase[6:]
"""Hex digits stay."""
PLACES = {
    "claude-code": ".claude/projects/-srv-project-{project}/{id}.jsonl",
    "codex": ".codex/sessions/2026/{month:02}/{day:02}/rollout-2026-{month:02}-{day:02}T10-00-00-{id}.jsonl",
    "pi": ".pi/agent/sessions/--srv-project-{project}--/2026-{month:02}-{day:02}T10-00-00-000Z_{id}.jsonl",
    "omp": ".omp/agent/sessions/-srv-project-{project}/2026-{month:02}-{day:02}T10-00-00-000Z_{id}.jsonl",
    "dsh": ".dsh/sessions/--srv-project-{project}--/{id}/session.jsonl",
}


def read(path):
    with path.open("rb") as file:
        plain = path.suffix == ".jsonl"
        data = (file if plain else ZstdDecompressor().stream_reader(file, read_across_frames=True)).read()
    return data.decode(errors="surrogateescape")


def words_in(text):
    return {found[found.lastindex] for found in WORD.finditer(text) if found.lastindex}


class Original:
    """A log, cut at each word that its copies vary."""

    def __init__(self, header, text, shared):
        self.header, self.pieces, self.slots, done = header, [], {}, 0
        text = text.replace(header.id, "\0")
        for found in WORD.finditer(text):
            if found.lastindex and (word := found[found.lastindex]) not in shared:
                self.slots.setdefault(word, []).append(len(self.pieces) + 1)
                self.pieces += [text[done : found.start(found.lastindex)], word]
                done = found.end()
        self.pieces.append(text[done:])

    def copy(self, random, session):
        """The text, and its spelling of each varied word."""
        letters = "".join(random.sample(MOVED, len(MOVED)))
        spell, spelled = str.maketrans(MOVED + MOVED.upper(), letters + letters.upper()), {}
        for word, slots in self.slots.items():
            chinese = word.isalpha() and random.random() < 0.05
            spelled[word] = (
                "".join(chr(random.randrange(0x4E00, 0x5A00)) for _ in range(3)) if chinese else word.translate(spell)
            )
            for slot in slots:
                self.pieces[slot] = spelled[word]
        return "".join(self.pieces).replace("\0", session), spelled


def originals(folder):
    logs = []
    for path in sorted(path for path in folder.rglob("*") if re.search(r"\.jsonl(\.zstd?)?$", path.name)):
        try:
            logs.append((open_log(path).header, read(path)))
        except BadInput as error:
            print(f"skipped {error}")
    spread = Counter(word for _, text in logs for word in words_in(text))
    readers = " ".join(path.read_text("utf-8") for path in Path(ctxtop.engine.hosts.__file__).parent.rglob("*.py"))
    shared = {word for word, times in spread.items() if times >= 3} | set(re.findall("[A-Za-z0-9]+", readers))
    return [Original(header, text, shared) for header, text in logs]


def write(home, folder, megabytes, seed=1):
    """The logs written, each with some of the words that only it has."""
    random, written, size = Random(seed), {}, 0
    for number, original in zip(count(), cycle(originals(folder))):
        if size >= megabytes * 1e6:
            break
        session = str(uuid.UUID(int=random.getrandbits(128), version=4))
        place = PLACES[original.header.host].format(
            project=number % 40, id=session, month=1 + number % 12, day=1 + number % 28
        )
        text, spelled = original.copy(random, session)
        (path := home / place).parent.mkdir(parents=True, exist_ok=True)
        size += path.write_bytes(text.encode(errors="surrogateescape"))
        written[path] = [new for old, new in spelled.items() if new != old and len(original.slots[old]) > 1][:400]
    return written
