"""Files that only their owner can read."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def private_dir(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def create_private(path: Path) -> BinaryIO:
    """A new file with mode 0600. An existing file is never overwritten."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def replacing(path: Path) -> Generator[BinaryIO]:
    """Write beside `path` and rename, so that a reader sees the old file or the whole new one."""
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        with create_private(draft) as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def rewrite(path: Path, data: bytes) -> None:
    """Replace a file of the user's, keeping its mode and any symlink to it."""
    target = path.resolve()
    mode = target.stat().st_mode if target.exists() else 0o600
    write_private(target, data)
    target.chmod(mode)
