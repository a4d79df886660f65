"""Compact lists of integers, and how they are stored."""

import struct
from array import array
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    _IntArray = array[int]
else:
    _IntArray = array  # not subscriptable before Python 3.12


class Ints(_IntArray):
    """A distinct type, so that msgspec can be told how to store it."""

    __slots__ = ()

    @classmethod
    def of(cls, values: Iterable[int] = (), typecode: str = "i") -> Self:
        return cls(typecode, values)

    def add(self, values: Sequence[int]) -> None:
        """Several times as fast as `extend`, for many values."""
        self.frombytes(struct.pack(f"{len(values)}{self.typecode}", *values))


def wide() -> Ints:
    return Ints.of((), "q")


def narrow() -> Ints:
    return Ints.of((), "B")
