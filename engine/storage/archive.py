"""A log inside an export zip. The whole member counts as one frame."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..model.errors import BadInput
from .limits import check_expansion, check_frame
from .repack import read_within
from .source import PIECE, Lines, whole_lines

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, KeyError, ValueError)


def members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except _DAMAGE as error:
        raise BadInput(f"damaged zip: {error}") from error


class ZipMember(NamedTuple):
    """The source of one log in a zip."""

    path: Path
    member: str

    def align(self, offset: int, stop: int) -> int | None:
        return None

    def lines(self, offset: int, stop: int) -> Iterator[Lines]:
        if offset == 0:
            size = self.path.stat().st_size
            with self.path.open("rb") as stored:
                for start, data in whole_lines(self._unpack(stored)):
                    yield Lines([0], start, [data], 0, stored.tell())
            yield Lines([], 0, [], size)

    def offset(self, frame: int, start: int) -> int:
        return 0

    def read(self, frame: int, start: int, size: int) -> bytes:
        stat = self.path.stat()
        identity = repr((self, stat.st_size, stat.st_ctime_ns))
        return read_within(self.path, identity, lambda: self.sweep(0, 0), start, size)

    def sweep(self, first: int, stop: int) -> Iterator[bytes]:
        with self.path.open("rb") as stored:
            yield from self._unpack(stored)

    def _unpack(self, stored: BinaryIO) -> Iterator[bytes]:
        try:
            with zipfile.ZipFile(stored) as archive:
                info = archive.getinfo(self.member)
                # zipfile bounds the output of a read for these two methods only.
                if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise BadInput("only stored and deflated zips are read; unpack this one first")
                check_frame(info.file_size)
                check_expansion(info.file_size, info.compress_size)
                with archive.open(info) as file:
                    yield from iter(lambda: file.read(PIECE), b"")
        except _DAMAGE as error:
            raise BadInput(f"damaged zip: {error}") from error
