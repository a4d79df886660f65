"""Which kind of file is this, and whose session?"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..model.errors import BadInput
from ..model.message import Json
from ..model.session import Header
from ..storage.limits import MIB
from ..storage.plain import PlainFile
from ..storage.scan import BAD_ROW, parse_object, rows_in
from ..storage.source import Lines, Source
from ..storage.zstd import MAGIC, ZstdFile
from .reader import Reader

_HEAD_ROWS = 200
_HEAD_BYTES = 32 * MIB


def split_archive(path: Path) -> tuple[Path, str]:
    """`export.zip/subagents/ID` names a session inside a zip."""
    for parent in () if path.exists() else path.parents:
        if parent.is_file():
            return parent, path.relative_to(parent).as_posix() + "/"
    return path, ""


def open_source(path: Path) -> Source:
    inside = ""
    if not path.is_file():
        path, inside = split_archive(path)
        if path.exists() and not path.is_file():
            raise BadInput("not a regular file")
    with path.open("rb", buffering=0) as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        from ..storage.archive import ZipMember, members

        logs = [name for name in members(path) if name.endswith(".jsonl") and name.startswith(inside)]
        if not logs:
            raise BadInput("the zip holds no session log" + (f" under {inside}" if inside else ""))
        return ZipMember(path, min(sorted(logs, reverse=True), key=lambda name: name.count("/")))
    if inside:
        raise BadInput("not a zip, so nothing is inside it")
    return ZstdFile(path) if magic == MAGIC or path.suffix in (".zstd", ".zst") else PlainFile(path)


def _first_lines(source: Source) -> Iterator[bytes]:
    seen = 0
    for found in source.lines(0, _HEAD_BYTES):
        if isinstance(found, Lines):
            yield from rows_in(found).lines
            seen += sum(map(len, found.pieces))
            if seen > _HEAD_BYTES:
                return


def first_rows(source: Source) -> Iterator[Json]:
    for line in islice(_first_lines(source), _HEAD_ROWS):
        with suppress(*BAD_ROW):
            yield parse_object(line)


def identify(source: Source, readers: Sequence[Reader]) -> tuple[Reader, Header]:
    rows: list[Json] = []
    for row in first_rows(source):
        rows.append(row)
        for reader in readers:
            if header := reader.identify(rows, source.path):
                return reader, header
    if not source.path.stat().st_size:
        raise BadInput("not a session log: the file is empty")
    if not rows:
        raise BadInput("not a session log: it does not begin with JSON lines in UTF-8")
    raise BadInput(f"not a session log of {', '.join(reader.title for reader in readers)}")
