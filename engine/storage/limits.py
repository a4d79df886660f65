"""How much input is accepted. docs/limits.md states the same figures."""

from ..model.errors import BadInput

MIB = 1 << 20
ROW_BYTES = 128 * MIB
FRAME_BYTES = 4096 * MIB
"""Decoded size of one zstd frame or zip member."""
EXPANSION = 1000
EXPANSION_FREE_BYTES = 2048 * MIB
JUNK_ROWS = 200_000
ROWS = 10_000_000


def check_row(size: int) -> None:
    if size > ROW_BYTES:
        raise BadInput(f"a row is longer than the limit of {ROW_BYTES // MIB} MiB")


def check_frame(decoded: int) -> None:
    if decoded > FRAME_BYTES:
        raise BadInput(f"one compressed block unpacks to more than the limit of {FRAME_BYTES >> 30} GiB")


def check_expansion(decoded: int, stored: int) -> None:
    if decoded > EXPANSION_FREE_BYTES and decoded > stored * EXPANSION:
        raise BadInput(f"it unpacks to over {EXPANSION_FREE_BYTES >> 30} GiB and over {EXPANSION} times its size")
